# Sliding windows with non-maximum suppression, in place of the span grid.
defaults:
  - uca_dense
  - override /proposals: windows

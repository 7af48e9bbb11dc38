# Sliding windows with non-maximum suppression, in place of the span grid.
defaults:
  - override /proposals: windows

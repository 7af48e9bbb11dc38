# Captions for the true events, or for those of data.events.
defaults:
  - uca_dense
  - override /proposals: given

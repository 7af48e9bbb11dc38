# The consensus caption of the nearest training events.
defaults:
  - uca_dense
  - override /captioner: neighbours

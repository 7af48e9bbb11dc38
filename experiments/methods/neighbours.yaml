# The consensus caption of the nearest training events.
defaults:
  - override /captioner: neighbours

# Events alone, with no captions. proposals.count=100 gives the usual average recall.
defaults:
  - uca_dense
  - override /captioner: none

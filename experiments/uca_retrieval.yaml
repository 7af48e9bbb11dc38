# Training captions retrieved in a learned joint space.
defaults:
  - uca_dense
  - override /captioner: retrieval

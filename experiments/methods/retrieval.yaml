# Training captions retrieved in a learned joint space.
defaults:
  - override /captioner: retrieval

# A model for your own videos, from ActivityNet's captions alone. It reads CLIP B/32 frames.
defaults:
  - override /features: clip_text
  - override /decoding: beam
data:
  dataset: activitynet
  rows: 16
  vocabulary: 4000
  batch_size: 32
  crop: 0.0
optimizer:
  lr: 0.003
trainer:
  max_epochs: 3

# A model for your own videos, from ActivityNet's captions alone. It reads CLIP B/32 frames.
defaults:
  - override /features: clip_text
data:
  dataset: activitynet
  rows: 16
  vocabulary: 3000
  batch_size: 32
  crop: 0.0
features:
  noise: 0.6
model:
  width: 192
encoder:
  layers: 1
  scene_noise: 0.0
  channel_dropout: 0.0
trainer:
  max_epochs: 4

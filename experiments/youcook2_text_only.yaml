# One caption for a cooking clip, from YouCook2's captions alone. It reads CLIP B/32 frames.
defaults:
  - override /features: clip_text
  - override /proposals: whole
  - override /decoding: beam
protocol: clip
data:
  dataset: youcook2
  val: []
  rows: 1
  batch_size: 128
model:
  width: 192
  dropout: 0.2
encoder:
  layers: 1
  channel_dropout: 0.0
trainer:
  max_epochs: 15

# One caption for a cooking clip, from YouCook2's captions alone. It reads CLIP B/32 frames.
defaults:
  - override /features: clip_text
  - override /decoding: beam
  - override /proposals: whole
protocol: clip
data:
  dataset: youcook2
  val: []
  rows: 1
  batch_size: 128
optimizer:
  lr: 0.003
trainer:
  max_epochs: 10

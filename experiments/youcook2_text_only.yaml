# One caption for a cooking clip, from YouCook2's captions alone. It reads CLIP B/32 frames.
defaults:
  - override /features: clip_text
  - override /proposals: whole
data:
  dataset: youcook2
  val: []
  rows: 1
  batch_size: 128
features:
  prompt: a video frame showing how to  # its captions are instructions
encoder:
  layers: 1
  scene_noise: 0.0
  channel_dropout: 0.0
decoding:
  samples: 128
  temperature: 0.5
  cider_share: 1.0
trainer:
  max_epochs: 10

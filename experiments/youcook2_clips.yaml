# Single-clip captioning, on one CLIP B/32 frame from each of 1,800 YouCook2 events.
defaults:
  - override /proposals: whole
data:
  train: ${data.root}/youcook2_clips/train.json
  val: ${data.root}/youcook2_clips/val.json
  features: ${data.root}/youcook2_clips/clip_b32.h5
  rows: 1
  batch_size: 32
model:
  dropout: 0.3
trainer:
  max_epochs: 12
  check_val_every_n_epoch: 12

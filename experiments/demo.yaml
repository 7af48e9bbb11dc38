# Generated data in which the events can be seen. Its scores say nothing about real videos.
data:
  dataset: demo
  rows: 40
model:
  width: 64
  dropout: 0.0
encoder:
  scene_noise: 0.0
  channel_dropout: 0.0
optimizer:
  lr: 0.005
trainer:
  max_epochs: 15
  check_val_every_n_epoch: 5

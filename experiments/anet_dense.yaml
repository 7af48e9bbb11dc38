# ActivityNet Captions. Missing files are downloaded into data.root.
data:
  dataset: activitynet
  rows: 100
  vocabulary: 4000
  batch_size: 64
model:
  width: 256
optimizer:
  lr: 0.001
trainer:
  max_epochs: 15
  check_val_every_n_epoch: 3

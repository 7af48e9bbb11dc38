# YouCook2. Its steps are short, so it needs more rows. Missing files are downloaded into data.root.
data:
  dataset: youcook2
  rows: 200
model:
  width: 256
optimizer:
  lr: 0.001
trainer:
  max_epochs: 25
  check_val_every_n_epoch: 5

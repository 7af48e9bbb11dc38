# Your own files: data.train=T.json data.val=V.json data.features=F.h5
trainer:
  max_epochs: 30
  check_val_every_n_epoch: 2

# UCA: surveillance videos, with two-stream I3D features of 32 segments a video.
data:
  train: ${data.root}/uca/train.json
  val: ${data.root}/uca/val.json
  features: ${data.root}/uca/i3d_pca256.h5
  rows: 64
  vocabulary: 1500
trainer:
  max_epochs: 12
  check_val_every_n_epoch: 12

defaults:
  - uca_dense
  - /method/language_model
trainer:
  max_epochs: 4

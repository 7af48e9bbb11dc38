defaults:
  - uca_dense
  - /method/lstm

defaults:
  - uca_dense
  - /method/neighbours

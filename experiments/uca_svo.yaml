defaults:
  - uca_dense
  - /method/svo

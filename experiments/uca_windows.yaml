defaults:
  - uca_dense
  - /method/windows

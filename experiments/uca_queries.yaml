defaults:
  - uca_dense
  - /method/queries

defaults:
  - uca_dense
  - /method/retrieval

# Subject, verb and object classifiers with a template.
defaults:
  - uca_dense
  - override /captioner: svo

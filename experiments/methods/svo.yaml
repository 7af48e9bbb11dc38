# Subject, verb and object classifiers with a template.
defaults:
  - override /captioner: svo

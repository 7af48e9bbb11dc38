# Set prediction with Hungarian matching and an event counter, as in PDVC.
defaults:
  - uca_dense
  - override /proposals: queries

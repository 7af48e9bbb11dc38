# Set prediction with Hungarian matching and an event counter, as in PDVC.
defaults:
  - override /proposals: queries

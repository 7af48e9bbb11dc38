# An LSTM with temporal attention; captioner.attention=false gives it the mean alone.
defaults:
  - override /captioner: lstm

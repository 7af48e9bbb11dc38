# DistilGPT2, fine-tuned as the captioner.
defaults:
  - override /captioner: language_model
  - override /decoding: greedy

# DistilGPT2, fine-tuned as the captioner. It needs the language-model extra.
defaults:
  - uca_dense
  - override /captioner: language_model
  - override /decoding: greedy
trainer:
  max_epochs: 4

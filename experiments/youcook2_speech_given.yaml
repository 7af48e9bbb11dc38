# Captions for YouCook2's true events from speech alone, on the official split. These transcripts
# are cut at the true events, so they must never be given to a model that finds events.
defaults:
  - override /proposals: given
protocol: clip  # all the events are one corpus, as in the papers
data:
  train: ${data.root}/youcook2/yc2_train.json
  val: ${data.root}/youcook2/yc2_val.json
  transcripts: ${data.root}/youcook2_speech/transcripts_cut_at_true_events.json
  rows: 64
  crop: 0.0
  jitter: 0.0
encoder:
  changes: false
captioner:
  before: 12
  inside: 128
  after: 4
  passes: 1
trainer:
  max_epochs: 8
  limit_val_batches: 0  # the end of the run scores it

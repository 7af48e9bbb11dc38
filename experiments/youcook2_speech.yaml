# Dense captions from speech, on the YouCook2 videos that have public transcripts. Both parts come
# from the official training split: see docs/speech.md for the benchmark's own.
data:
  train: ${data.root}/youcook2_speech/train.json
  val: ${data.root}/youcook2_speech/val.json
  transcripts: ${data.root}/youcook2_speech/transcripts.json
  rows: 128
encoder:
  changes: false
  scene_noise: 0.2
  channel_dropout: 0.1
captioner:
  model: google/flan-t5-small  # so that it takes half an hour on two cores
  inside: 128
  passes: 1
trainer:
  max_epochs: 8
  limit_val_batches: 0  # the end of the run scores it

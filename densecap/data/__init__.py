"""From videos and their events to the batches that a model is given."""

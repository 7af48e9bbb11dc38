"""Annotations, features, captions and batches."""

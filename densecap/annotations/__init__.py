"""Annotation and prediction files, and the ids of their videos."""

"""Video files to features."""

"""Training runs, on Lightning."""

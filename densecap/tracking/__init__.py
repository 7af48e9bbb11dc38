"""Where a run's curves and results are sent."""

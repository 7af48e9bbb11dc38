"""Comparisons, plots and reports."""

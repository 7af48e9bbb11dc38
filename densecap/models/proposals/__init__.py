"""Proposal modules. Importing one registers it."""

from densecap.models.proposals import changes, grid, queries, whole, windows

__all__ = ["changes", "grid", "queries", "whole", "windows"]

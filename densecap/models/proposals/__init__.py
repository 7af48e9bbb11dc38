"""Proposal modules. Importing one registers it."""

from densecap.models.proposals import grid, queries, whole, windows

__all__ = ["grid", "queries", "whole", "windows"]

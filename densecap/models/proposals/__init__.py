"""Proposal modules. Importing one registers it."""

from densecap.models.proposals import grid, whole

__all__ = ["grid", "whole"]

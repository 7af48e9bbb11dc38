"""Turning other projects' feature files into ours."""

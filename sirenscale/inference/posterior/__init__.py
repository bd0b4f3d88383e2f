"""Integrating a posterior of H0: its grid, its distribution function and its summaries."""

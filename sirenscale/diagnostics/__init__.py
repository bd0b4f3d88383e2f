"""Bias, coverage and calibration, computed lazily from the cube."""

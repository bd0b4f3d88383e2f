"""Statistics of a finished cube: bias, coverage, calibration and the tables made of them.

They take the Dataset of `open_results`, or any selection of it, and are lazy where it is lazy.
Nothing here simulates events or evaluates a likelihood.
"""

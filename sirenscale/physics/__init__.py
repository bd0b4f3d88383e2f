"""The model that a scientist edits: cosmology, detectors, hosts, luminosities and redshift errors.

Everything here works on NumPy arrays, and knows nothing of files, xarray or Dask.
"""

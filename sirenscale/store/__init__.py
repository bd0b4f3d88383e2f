"""The Zarr store: results, and the only record of progress."""

"""The Zarr store on disk. It holds the results, and is the only record of a run's progress."""

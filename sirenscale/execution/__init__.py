"""Running the tasks of a study, in this process or on Dask."""

"""Workers that run in the jobs of a batch system, such as Slurm.

The driver uses `batch_jobs` alone. That starts a second process, the supervisor, which reads the
cluster file, has dask-jobqueue write the job scripts, and submits, replaces and cancels the jobs.
"""

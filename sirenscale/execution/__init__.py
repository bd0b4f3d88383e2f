"""Running a study.

`plan` finds the tasks that are left, and `runner` sees them through. `placement` chooses where
they run. `tasks` holds the work of one task, `clusters` the Dask clusters that share the tasks
out, and `batch` the jobs that bring workers to such a cluster.
"""

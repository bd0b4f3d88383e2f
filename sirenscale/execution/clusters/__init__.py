"""Dask clusters: starting one on this machine, connecting to one, and handing it tasks."""

"""Runs one graph over many files, or over the keys of one table, on Dask's workers."""

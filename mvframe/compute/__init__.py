"""Arrays, row blocks, threads, Dask and memory estimates."""

"""KMSA on a million samples in zarr stores: on two threads, and on a local Dask cluster of two processes."""

import tempfile
import time

import dask.array
import pandas as pd
import zarr
from dask.distributed import Client, LocalCluster

import mvframe
from common import show, synthetic


def seconds(views):
    start = time.perf_counter()
    model = mvframe.build("kmsa", random_state=0, n_jobs=2).fit(views)
    fitted = time.perf_counter()
    float(model.transform(views).sum())
    return {"fit": fitted - start, "transform": time.perf_counter() - fitted}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        stores = [
            zarr.create_array(f"{folder}/{v}.zarr", data=x, chunks=(4096, 64), compressors=None)
            for v, x in enumerate(synthetic(10**6)[0])
        ]
        seconds([store[:6000] for store in stores])
        table = {"threads": seconds(stores)}
        options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
        with LocalCluster(**options) as cluster, Client(cluster):
            views = [dask.array.from_zarr(store) for store in stores]
            seconds([view[:20_000] for view in views])
            table["Dask"] = seconds(views)
    show("Seconds", pd.DataFrame(table))

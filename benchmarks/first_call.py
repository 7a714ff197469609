"""Seconds from the start of a process to a first result, before and after numba has cached its loops.

Needs scanpy and igraph. The data is 2,000 synthetic samples in three views.
"""

import os
import subprocess
import sys
import tempfile
import time

import pandas as pd

from common import show

DATA = """
import numpy as np
rng = np.random.default_rng(0)
y = rng.integers(5, size=2000)
views = [rng.normal(size=(5, 64))[y] + rng.normal(size=(2000, 64)) for _ in range(3)]
"""
PROGRAMS = {
    "KMSA": "import mvframe; mvframe.build('kmsa').fit_transform(views)",
    "SLESL": "import mvframe; mvframe.build('slesl', n_clusters=5).fit_predict(views)",
    "scikit-learn spectral": """
from sklearn.cluster import SpectralClustering
SpectralClustering(5, affinity="nearest_neighbors").fit_predict(np.hstack(views))
""",
    "scanpy": """
import scanpy
cells = scanpy.AnnData(np.hstack(views))
scanpy.pp.pca(cells)
scanpy.pp.neighbors(cells)
scanpy.tl.leiden(cells, flavor="igraph", n_iterations=2)
""",
}


def seconds(program, cache):
    start = time.perf_counter()
    command = [sys.executable, "-W", "ignore", "-c", DATA + program]
    subprocess.run(command, env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True)
    return time.perf_counter() - start


if __name__ == "__main__":
    table = pd.DataFrame()
    for name, program in PROGRAMS.items():
        with tempfile.TemporaryDirectory() as cache:
            table.loc[name, "first ever"] = seconds(program, cache)
            table.loc[name, "a later process"] = min(seconds(program, cache) for _ in range(3))
    show("Seconds to a first result", table)

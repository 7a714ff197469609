"""Fit on views that stay on disk, and write the embedding to disk in pieces."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.datasets import make_blobs

import mvframe

N, PIECE = 30_000, 10_000

with TemporaryDirectory() as scratch:
    folder = Path(scratch)
    X = make_blobs(N, 32, random_state=0)[0].astype(np.float32)
    np.save(folder / "a.npy", X[:, :16])
    np.save(folder / "b.npy", X[:, 16:])

    views = mvframe.Views({name: np.load(folder / f"{name}.npy", mmap_mode="r") for name in "ab"})
    model = mvframe.build("kmsa", n_components=5, random_state=0).fit(views)

    Z = np.lib.format.open_memmap(folder / "z.npy", "w+", np.float32, (N, 5))
    for start in range(0, N, PIECE):
        Z[start : start + PIECE] = model.transform(views[start : start + PIECE])
    print(f"Wrote {Z.shape}; view weights {model.view_weights_.round(2)}")

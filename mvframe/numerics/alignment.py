"""How much two views share: the unbiased centred kernel alignment of their features."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from mvframe.compute.arrays import Array, squared_norms


def agreement(features: Sequence[Array], present: Array) -> tuple[Array, Array]:
    """Return the (m, m) alignments of the views' dense features, and the same in standard deviations of chance.

    Each pair is compared on the rows that it shares. The alignment is near 0 for independent views and 1 for
    copies; pairs with under four shared rows get 0.
    """
    alignment = np.eye(len(features))
    self_terms: dict[tuple[int, bytes], tuple[Array, float]] = {}

    def centred(view: int, shared: Array) -> tuple[Array, float]:
        key = view, shared.tobytes()  # with nothing missing, every pair shares the same rows
        if key not in self_terms:
            x = features[view][shared].astype(np.float64)
            x -= x.mean(axis=0)
            self_terms[key] = x, _dependence(x, x)
        return self_terms[key]

    counts = present.T.astype(float) @ present
    for v, w in combinations(range(len(features)), 2):
        if counts[v, w] >= 4:
            shared = present[:, v] & present[:, w]
            (a, own_a), (b, own_b) = centred(v, shared), centred(w, shared)
            if own_a > 0 and own_b > 0:
                alignment[v, w] = alignment[w, v] = _dependence(a, b) / np.sqrt(own_a * own_b)
    return alignment, alignment * np.sqrt(np.maximum(counts * (counts - 3), 0) / 2)


def _dependence(a: Array, b: Array) -> float:
    """The unbiased Hilbert-Schmidt independence criterion of centred features, times n (n - 3)."""
    n, norms_a, norms_b = len(a), squared_norms(a), squared_norms(b)
    bias = n / (n - 2) * norms_a @ norms_b - norms_a.sum() * norms_b.sum() / ((n - 1) * (n - 2))
    return float(np.sum((a.T @ b) ** 2) - bias)

"""Many small lasso problems, by coordinate descent."""

import numpy as np

from mvframe.compute.arrays import Array
from mvframe.numerics.compiling import jit

_MAX_SWEEPS = 300
_TOLERANCE = 1e-6


@jit
def sparse_codes(grams: Array, correlations: Array, sparsity: float) -> Array:
    """Row i minimises r' grams[i] r / 2 - r' correlations[i] + sparsity * max|correlations[i]| * |r|_1."""
    n, k = correlations.shape
    codes = np.zeros((n, k))
    for i in range(n):
        gram, code, slope = grams[i], codes[i], correlations[i].copy()
        penalty = sparsity * np.abs(slope).max()
        for _ in range(_MAX_SWEEPS):
            largest_change = 0.0
            for j in range(k):
                pull = slope[j] + gram[j, j] * code[j]
                new = (pull - np.sign(pull) * penalty) / gram[j, j] if abs(pull) > penalty else 0.0
                change = new - code[j]
                if change != 0:
                    for other in range(k):
                        slope[other] -= change * gram[j, other]
                    code[j] = new
                    largest_change = max(largest_change, abs(change))
            if largest_change < _TOLERANCE:
                break
    return codes

"""Lemma 1 of the SLESL paper: the step for a column-wise self-expression error."""

import numpy as np

from mvframe.numerics import jit
from mvframe.plugin import Array

_MAX_NEWTON_STEPS = 100


@jit
def lemma_one(targets: Array, s: Array, tau: float) -> Array:
    """For each row h of ``targets``, the p that minimises |s * p| + tau / 2 |p - h|^2, where s > 0.

    p is 0 if |h / s| <= 1 / tau, and otherwise h t / (t + s^2), where t > 0 solves |s h / (t + s^2)| = 1 / tau.
    """
    result = np.zeros_like(targets)
    squares = s.astype(np.float64) ** 2
    largest = squares.max()
    for i in range(len(targets)):
        h = targets[i]
        length, ratio = 0.0, 0.0
        for j in range(len(s)):
            length += squares[j] * h[j] * h[j]
            ratio += h[j] / squares[j] * h[j]
        if tau * np.sqrt(ratio) <= 1:
            continue
        # 1 / |s h / (t + s^2)| is concave in t, so from this lower bound Newton's steps rise to the root.
        t = max(0.0, tau * np.sqrt(length) - largest)
        for _ in range(_MAX_NEWTON_STEPS):
            value, slope = 0.0, 0.0
            for j in range(len(s)):
                inverse = 1 / (t + squares[j])
                term = squares[j] * (h[j] * inverse) ** 2
                value += term
                slope += term * inverse
            step = (tau * np.sqrt(value) - 1) * value / slope
            t += max(step, 0.0)
            if step <= 1e-10 * t:
                break
        for j in range(len(s)):
            result[i, j] = h[j] * t / (t + squares[j])
    return result

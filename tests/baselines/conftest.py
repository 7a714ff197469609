import numpy as np
import pytest

N = 48


@pytest.fixture
def classes():
    return np.repeat(np.arange(4), [9, 11, 13, 15])


@pytest.fixture
def views(classes):
    """Three views of four classes, off centre; the last is wider than it is tall."""
    rng = np.random.default_rng(0)
    return [
        rng.normal(size=(4, width))[classes] * 0.6 + rng.normal(size=(N, width)) + 2 for width in (5, 8, 70)
    ]

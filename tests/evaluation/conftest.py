import numpy as np
import pytest


@pytest.fixture
def classes():
    """Sorted, as in most published files."""
    return np.repeat(["ant", "bee", "cat"], [10, 20, 30])


@pytest.fixture
def views(classes):
    rng = np.random.default_rng(0)
    codes = np.unique(classes, return_inverse=True)[1]
    return {
        name: spread * rng.normal(size=(3, width))[codes] + rng.normal(size=(len(codes), width))
        for name, width, spread in [("clear", 12, 3), ("faint", 9, 0.5)]
    }

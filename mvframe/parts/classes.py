"""Telling class labels from measurements."""

import numpy as np
import pandas as pd

from mvframe.compute.arrays import Array
from mvframe.parts.spelling import mention

_FEW_CLASSES = 20  # so few different numbers are classes, whatever they are


def refuse_measurements(labels: Array) -> None:
    """Refuse many different numbers, such as ages, unless they are the codes 1, 2, ... or come in equal groups."""
    sizes = pd.Series(labels).dropna().infer_objects().value_counts()
    if len(sizes) <= _FEW_CLASSES or not pd.api.types.is_numeric_dtype(sizes.index):
        return
    values = sizes.index.to_numpy(float)
    low, high = values.min(), values.max()
    # Some codes may be absent, as from a part of the samples.
    are_codes = (
        -1 <= low <= max(1, 0.05 * high) and len(values) > high / 2 and (values == np.rint(values)).all()
    )
    are_even = sizes.min() > 1 and sizes.max() - sizes.min() <= 1
    if not (are_even or (are_codes and len(values) < 0.8 * sizes.sum())):
        raise ValueError(
            f"Unknown label type: the labels are {len(values):,} different numbers, from {low:g} to {high:g}, which "
            f"look continuous, like ages, and not like classes. Give a measurement with {mention('obs')} instead. "
            "If they are classes, write them as text, such as 'c17'."
        )

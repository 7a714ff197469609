"""The labelled samples of a comparison, and their repeated splits."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np
from sklearn.utils import check_random_state

from mvframe.compute.arrays import Array
from mvframe.evaluation.scores import class_codes
from mvframe.parts.classes import refuse_measurements
from mvframe.views import Views
from mvframe.views.labels import aligned_labels
from mvframe.views.schema import as_views


@attrs.frozen(kw_only=True, eq=False)
class Split:
    """Shuffled positions of the training and test rows, and the seed for whatever is fitted on them."""

    train: Array
    test: Array
    seed: int


def labelled_views(X: Any, y: Any) -> tuple[Views, Array]:
    """The views, and each sample's class as 0, 1, ..., or -1 where it has none."""
    if y is None:
        raise ValueError("A comparison scores against known classes, but y is None.")
    views = as_views(X)[0]
    labels = np.asarray(y, object) if isinstance(y, list | tuple) else np.asarray(aligned_labels(y, views))
    classes = class_codes(labels, len(views))
    sizes = np.bincount(classes[classes >= 0])
    if len(sizes) < 2:
        raise ValueError("The labels have only one class; a comparison needs at least two.")
    if np.mean(sizes == 1) > 0.5:
        raise ValueError(
            f"The labels look like ids or measurements rather than classes: {np.sum(sizes == 1)} of their "
            f"{len(sizes)} values occur only once."
        )
    refuse_measurements(labels.ravel())
    return views, classes


def seeds(repeats: int, random_state: Any) -> list[int]:
    """One seed for each repeat. Asking for more repeats keeps the first ones."""
    if isinstance(random_state, np.random.Generator):
        return random_state.integers(2**31, size=count("repeats", repeats)).tolist()
    return check_random_state(random_state).randint(2**31, size=count("repeats", repeats)).tolist()


def split_classes(classes: Array, train_share: float, seed: int) -> Split:
    """Split each class. Both sides get one of its samples at least, unless it has only one, which trains."""
    order = np.random.default_rng(seed).permutation(np.flatnonzero(classes >= 0))
    trains = np.zeros(len(order), bool)
    for code in range(classes.max() + 1):
        members = np.flatnonzero(classes[order] == code)
        trains[members[: max(min(int(train_share * len(members) + 0.5), len(members) - 1), 1)]] = True
    return Split(train=order[trains], test=order[~trains], seed=seed)


def count(name: str, given: Any) -> int:
    if np.ndim(given):
        raise ValueError(f"{name} takes one whole number; got {given!r}.")
    return counts(name, given)[0]


def counts(name: str, given: Any) -> list[int]:
    """One positive whole number or several, in order."""
    values = np.ravel(given).tolist()
    if not values or not all(isinstance(value, int) and value >= 1 for value in values):
        raise ValueError(f"{name} takes whole numbers of at least 1; got {given!r}.")
    return sorted(set(values))


def shares(name: str, given: Any) -> list[float]:
    """One fraction or several, in order."""
    values = np.ravel(given).tolist()
    if not values or not all(isinstance(value, float) and 0 < value < 1 for value in values):
        raise ValueError(f"{name} takes fractions between 0 and 1, such as 0.3; got {given!r}.")
    return sorted(set(values))

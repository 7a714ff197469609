"""The one scheme behind every fold, permutation, subsample and interval."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np
import pandas as pd
from scipy.special import stdtrit

from mvframe.compute.arrays import Array

_BOOTSTRAP_DRAWS = 400  # leaves ten beyond each end of a 95% interval


def _as_codes(groups: Any) -> Array:
    codes = pd.factorize(pd.Series(groups))[0]
    alone = codes < 0  # a sample of no group is its own
    codes[alone] = codes.max(initial=-1) + 1 + np.arange(alone.sum())
    return codes


@attrs.frozen(eq=False)
class Resampling:
    """Which samples belong together, such as those of one patient, and so are always drawn together.

    ``groups`` has a code 0, 1, ... for each sample. ``note`` says where the groups came from, if there are any, and
    ``column`` names them in ``obs``. ``resampling[rows]`` is the scheme of some of the samples.

    Examples
    --------
    >>> mice = Resampling(["a", "a", "b", "b"])
    >>> sorted(fold.tolist() for fold in mice.folds(2, np.random.default_rng(0)))
    [[0, 1], [2, 3]]
    """

    groups: Array = attrs.field(converter=_as_codes)
    note: str = ""
    column: str | None = None

    def __len__(self) -> int:
        return len(self.groups)

    def __getitem__(self, rows: Any) -> Resampling:
        return attrs.evolve(self, groups=self.groups[rows])

    @property
    def n_groups(self) -> int:
        """The number of independent units."""
        return int(self.groups.max(initial=-1)) + 1

    @property
    def is_grouped(self) -> bool:
        """Whether any two samples belong together."""
        return self.n_groups < len(self)

    def folds(self, k: int, rng: np.random.Generator, classes: Array | None = None) -> list[Array]:
        """Return the rows that each of ``k`` folds holds out, or of fewer if the groups are fewer.

        Each of the ``classes`` is spread evenly over the folds; a group counts as its commonest class.
        """
        if self.n_groups < 2:
            raise ValueError(f"Cross-validation needs two independent samples or groups. {self.note}".strip())
        strata = np.zeros(self.n_groups, int)
        if classes is not None:
            counts = pd.DataFrame({"group": self.groups, "class": _as_codes(classes)}).value_counts()
            pairs = counts.reset_index().drop_duplicates("group")
            strata[pairs["group"]] = pairs["class"]
        order = np.lexsort((rng.random(self.n_groups), np.bincount(self.groups), strata))
        fold = (np.argsort(order) % k)[self.groups]
        return [np.flatnonzero(fold == own) for own in range(min(k, self.n_groups))]

    def permutation(self, rng: np.random.Generator) -> Array:
        """Return for each sample the row whose label it takes: each group takes those of one other, shuffled."""
        sizes = np.bincount(self.groups)
        starts, members = np.cumsum(sizes) - sizes, np.lexsort((rng.random(len(self)), self.groups))
        place = np.argsort(np.argsort(self.groups, kind="stable")) - starts[self.groups]
        other = rng.permutation(self.n_groups)[self.groups]
        return members[starts[other] + place % sizes[other]]

    def subsample(self, share: float, rng: np.random.Generator) -> Array:
        """Return the ascending rows of a random ``share`` of the groups."""
        return np.flatnonzero(rng.permutation(self.n_groups)[self.groups] < max(share * self.n_groups, 1))

    def bootstrap(self, rng: np.random.Generator) -> Array:
        """Return the rows of as many groups as there are, drawn with replacement."""
        times = np.bincount(rng.integers(self.n_groups, size=self.n_groups), minlength=self.n_groups)
        return np.repeat(np.arange(len(self)), times[self.groups])

    def interval(self, statistic: Callable[[Array], Any], level: float = 0.95) -> Array:
        """Return the two ends of the bootstrap interval of ``statistic(rows)``, which may be NaN for some draws."""
        rng = np.random.default_rng(0)
        draws = [statistic(self.bootstrap(rng)) for _ in range(_BOOTSTRAP_DRAWS)]
        return np.nanquantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=0)

    def share_interval(self, hits: Array, level: float = 0.95) -> tuple[float, float]:
        """Return Wilson's interval for the share of ``hits``, such as an accuracy.

        The samples count for as many independent ones as the spread between the groups implies.
        """
        n, share = len(self), float(np.mean(hits))
        variance = np.sum(np.bincount(self.groups, hits - share) ** 2) / n**2
        count = np.clip(share * (1 - share) / variance if variance else 0, self.n_groups, n)
        pull = stdtrit(max(self.n_groups - 1, 1), (1 + level) / 2) ** 2 / count
        reach = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
        low, high = np.clip((share + pull / 2 + np.array([-reach, reach])) / (1 + pull), 0, 1)
        return float(low), float(high)

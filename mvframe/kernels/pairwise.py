"""A kernel given as a function."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import attrs
import numpy as np
from sklearn.metrics.pairwise import kernel_metrics

from mvframe.compute.arrays import Array, dense
from mvframe.parts.data import View

_TRIAL_ROWS = 16


@attrs.frozen(kw_only=True)
class Pairwise:
    """Any function k(a, b) of two tables, or one of scikit-learn's kernels by name, with its ``keywords``.

    ``kernel=rbf_kernel`` stands for this part. A model file can hold scikit-learn's kernels, but no other function.
    """

    function: str | Callable[..., Array] = "rbf"
    keywords: dict[str, Any] = attrs.Factory(dict)

    def tuned(self, view: View, /) -> Self:
        kernel, sample = self._named(), dense(view.x.take(np.arange(min(view.n, _TRIAL_ROWS))))
        whole, half = kernel(sample, sample), len(sample) // 2
        # Fits and new samples call it on other sets of rows, so a width taken from those would differ each time.
        if not np.allclose(
            kernel(sample[:half], sample[half:]), whole[:half, half:], atol=1e-3 * np.ptp(whole)
        ):
            raise ValueError(
                f"The kernel function gives a pair of rows in view {view.name!r} another value beside other rows. "
                "Fix its width or scale beforehand, as with functools.partial."
            )
        return kernel

    def __call__(self, a: Array, b: Array, /) -> Array:
        function = kernel_metrics()[self.function] if isinstance(self.function, str) else self.function
        values = np.array(dense(function(a, b, **self.keywords)), np.result_type(a, b))
        if values.shape != (len(a), len(b)):
            raise ValueError(
                f"A kernel function takes two tables and returns a value for each pair of rows: here "
                f"{(len(a), len(b))}, not {values.shape}."
            )
        return values

    def _named(self) -> Self:
        """The same kernel by its name in scikit-learn, if it has one."""
        function, keywords = self.function, self.keywords
        if isinstance(function, partial) and not function.args:
            keywords = function.keywords | keywords
            function = function.func
        for name, known in kernel_metrics().items():
            if function in (name, known):
                return attrs.evolve(self, function=name, keywords=keywords)
        if isinstance(function, str):
            raise ValueError(
                f"scikit-learn has no kernel {function!r}. Choose from: {', '.join(kernel_metrics())}."
            )
        return self

"""How likely it is that a row of one table and a row of another are of the same sample."""

from __future__ import annotations

import attrs
import numpy as np

from mvframe.compute.arrays import Array, squared_norms

_FOLDS = 10
_RIDGE = 0.05  # of the mean variance
_TAIL = 10  # degrees of freedom
_CLOSEST = 0.98  # a copy of a view would otherwise make any difference infinitely unlikely


@attrs.frozen(kw_only=True, eq=False)
class Pairing:
    """Canonical correlations of ``x`` and ``y``, with each row of ``x`` judged by a fit to the other folds.

    Each canonical variate of ``y`` predicts its partner, with the correlation that held-out samples show. The
    errors follow Student's t, so that a merely odd row fits all samples about equally badly. A fit is the log of
    the likelihood ratio against unrelated rows.
    """

    x: Array
    y: Array
    folds: Array
    x_maps: Array  # folds by columns by directions, to variates of unit variance
    y_maps: Array
    correlations: Array

    @classmethod
    def fit(cls, x: Array, y: Array, trusted: Array) -> Pairing:
        """Learn from the samples marked as ``trusted``."""
        x, y = x - x[trusted].mean(axis=0), y - y[trusted].mean(axis=0)
        folds = np.random.default_rng(0).permutation(len(x)) % _FOLDS
        parts = [np.hstack([x, y])[trusted & (folds == fold)] for fold in range(_FOLDS)]
        moments = np.array([part.T @ part for part in parts])
        maps = [_canonical(moments.sum(axis=0) - own, x.shape[1]) for own in moments]
        x_maps, y_maps = (np.array(side) for side in zip(*maps, strict=True))

        u, v = _held_out(x, x_maps, folds)[trusted], _held_out(y, y_maps, folds)[trusted]
        u_spread, v_spread = (np.maximum(np.sqrt(np.mean(side**2, axis=0)), 1e-12) for side in (u, v))
        correlations = np.mean(u * v, axis=0) / (u_spread * v_spread)
        real = correlations > 2 / np.sqrt(len(u))
        return cls(
            x=x,
            y=y,
            folds=folds,
            x_maps=(x_maps / u_spread)[..., real],
            y_maps=(y_maps / v_spread)[..., real],
            correlations=np.minimum(correlations[real], _CLOSEST),
        )

    def as_filed(self) -> Array:
        """The fit of each sample's own two rows."""
        u, v = _held_out(self.x, self.x_maps, self.folds), _held_out(self.y, self.y_maps, self.folds)
        return self._fits(squared_norms((u - self.correlations * v) / self._noise), squared_norms(u))

    def among(self, samples: Array) -> Array:
        """The fit of each of these rows of ``x`` with each of these rows of ``y``."""
        fits = np.empty((len(samples), len(samples)))
        for fold in range(_FOLDS):
            held = self.folds[samples] == fold
            u, v = self.x[samples[held]] @ self.x_maps[fold], self.y[samples] @ self.y_maps[fold]
            found, expected = u / self._noise, self.correlations * v / self._noise
            misses = squared_norms(found)[:, None] + squared_norms(expected) - 2 * found @ expected.T
            fits[held] = self._fits(misses, squared_norms(u)[:, None])
        return fits

    @property
    def _noise(self) -> Array:
        return np.sqrt(1 - self.correlations**2)

    def _fits(self, misses: Array, sizes: Array) -> Array:
        """From a row's squared distances to what its partner predicts, and to the mean of all rows."""
        power = (_TAIL + len(self.correlations)) / 2
        return power * (np.log1p(sizes / _TAIL) - np.log1p(misses / _TAIL)) - np.log(self._noise).sum()


def _held_out(values: Array, maps: Array, folds: Array) -> Array:
    variates = np.empty((len(values), maps.shape[2]))
    for fold, own in enumerate(maps):
        variates[folds == fold] = values[folds == fold] @ own
    return variates


def _canonical(moments: Array, width: int) -> tuple[Array, Array]:
    """The ridge canonical directions of the first ``width`` columns and the rest."""
    x_white, y_white = _whitening(moments[:width, :width]), _whitening(moments[width:, width:])
    left, _, right = np.linalg.svd(x_white.T @ moments[:width, width:] @ y_white, full_matrices=False)
    return x_white @ left, y_white @ right.T


def _whitening(moments: Array) -> Array:
    values, vectors = np.linalg.eigh(moments)
    return vectors / np.sqrt(values + _RIDGE * (values.mean() or 1))

"""Ridge regression whose left-out predictions, at every strength, follow from one eigendecomposition."""

from __future__ import annotations

import attrs
import numpy as np

from mvframe.plugin import Array
from mvframe_supervised.spaces import spectrum

_STRENGTHS = np.logspace(-3, 3, 13)  # for features of about unit length


@attrs.frozen(eq=False)
class Cases:
    """The rows of a regression. The ``fixed`` columns are not shrunk, and the first of them is constant."""

    features: Array
    fixed: Array
    targets: Array

    def __getitem__(self, mask: Array) -> Cases:
        return self if mask.all() else Cases(self.features[mask], self.fixed[mask], self.targets[mask])

    def moments(self) -> tuple[Array, Array]:
        """What `Ridge.of_moments` needs. Those of several blocks of rows add up."""
        every = np.hstack([self.fixed, self.features], dtype=self.features.dtype)
        return (every.T @ every).astype(np.float64), (every.T @ self.targets).astype(np.float64)


def nested_predictions(cases: Cases, test: Array, groups: Array, is_pooled: bool) -> Array:
    """Predictions of the ``test`` rows, and left-out ones of the others, from a fit that never saw the former."""
    predictions = np.zeros(cases.targets.shape)
    if np.sum(~test) > 1:
        ridge = Ridge.of(cases[~test])
        strengths, predictions[~test] = ridge.tuned(cases[~test], groups[~test], is_pooled)
        predictions[test] = (cases.features[test] - ridge.centre) @ ridge.weights(strengths)
    return predictions


@attrs.frozen(kw_only=True, eq=False)
class Ridge:
    """A regression at any strength.

    Once the fixed columns are taken out, the features times ``basis`` are uncorrelated, with the sums of squares
    ``variances`` and the products ``cross`` with the targets.
    """

    basis: Array
    variances: Array
    cross: Array
    centre: Array
    fixed_root: Array  # makes the fixed columns orthonormal
    fixed_features: Array  # the products of those with the features
    fixed_targets: Array

    @classmethod
    def of(cls, cases: Cases) -> Ridge:
        features, fixed, targets = cases.features, cases.fixed, cases.targets
        if features.shape[1] <= len(features):
            return cls.of_moments(cases.moments(), cases)
        root = _inverse_root(fixed.T @ fixed)
        axes = (fixed @ root).astype(features.dtype)
        free = features - axes @ (explained := axes.T @ features)
        variances, vectors = spectrum(free @ free.T)
        return cls(
            basis=free.T @ (vectors / np.sqrt(variances)),
            variances=variances,
            cross=np.sqrt(variances)[:, None] * (vectors.T @ targets),
            centre=features.mean(axis=0),
            fixed_root=root,
            fixed_features=explained,
            fixed_targets=axes.T @ targets,
        )

    @classmethod
    def of_moments(cls, moments: tuple[Array, Array], some: Cases) -> Ridge:
        """``some`` of the rows show the layout and the precision."""
        (square, cross), n_fixed, dtype = moments, some.fixed.shape[1], some.features.dtype
        root = _inverse_root(square[:n_fixed, :n_fixed])
        explained, fixed_targets = root.T @ square[:n_fixed, n_fixed:], root.T @ cross[:n_fixed]
        variances, basis = spectrum((square[n_fixed:, n_fixed:] - explained.T @ explained).astype(dtype))
        return cls(
            basis=basis,
            variances=variances,
            cross=basis.T @ (cross[n_fixed:] - explained.T @ fixed_targets),
            centre=(square[0, n_fixed:] / square[0, 0]).astype(dtype),
            fixed_root=root,
            fixed_features=explained.astype(dtype),
            fixed_targets=fixed_targets,
        )

    def weights(self, strengths: Array) -> Array:
        """Features x targets, with a strength for each target."""
        return self.basis @ (self.cross / (self.variances[:, None] + strengths)).astype(self.basis.dtype)

    def tuned(self, cases: Cases, groups: Array, is_pooled: bool) -> tuple[Array, Array]:
        """Each target's best strength, and each row's left-out prediction at the one best for the other groups."""
        groups = np.unique(groups, return_inverse=True)[1]
        left_out = self._left_out(cases, groups)
        errors = (left_out - cases.targets) ** 2
        errors = errors.sum(axis=2, keepdims=True) if is_pooled else errors
        order = np.argsort(groups)
        by_group = np.add.reduceat(errors[:, order], np.unique(groups[order], return_index=True)[1], axis=1)
        total = by_group.sum(axis=1, keepdims=True, dtype=np.float64)
        chosen = (total - by_group).argmin(axis=0)[groups]
        return _STRENGTHS[total[:, 0].argmin(axis=0)], np.take_along_axis(left_out, chosen[None], axis=0)[0]

    def _left_out(self, cases: Cases, groups: Array) -> Array:
        """Strengths x rows x targets: the centred features times the weights of a fit without the row's group.

        The rows must be among those of the fit. The fixed columns are no part of the prediction: without a row,
        they would lean against it.
        """
        dtype, shape = self.basis.dtype, (len(cases.targets), len(_STRENGTHS), -1)
        axes, offsets = (cases.fixed @ self.fixed_root).astype(dtype), self.centre @ self.basis
        shrinks = (1 / (self.variances + _STRENGTHS[:, None])).astype(dtype)
        weights = np.hstack(shrinks[:, :, None] * self.cross).astype(dtype)
        free = plain = cases.features @ self.basis - offsets
        fitted = predictions = (plain @ weights).reshape(shape).swapaxes(0, 1)
        if axes.shape[1] > 1:
            free = plain + offsets - axes @ (self.fixed_features @ self.basis)
            fitted = (free @ weights).reshape(shape).swapaxes(0, 1)
        errors = cases.targets - (axes @ self.fixed_targets).astype(dtype) - fitted
        for rows in _by_size(groups):
            own = free[rows]
            leverage = _shrunk_grams(own, own, shrinks)
            # The margin is for a group that is all that a fixed column has.
            left = (1 + 1e-6) * np.eye(rows.shape[1]) - axes[rows] @ axes[rows].swapaxes(1, 2) - leverage
            pull = leverage if free is plain else _shrunk_grams(plain[rows], own, shrinks)
            if rows.shape[1] == 1:
                predictions[:, rows] -= errors[:, rows] * (pull / np.maximum(left, 1e-7))
            else:
                predictions[:, rows] -= pull @ np.linalg.solve(left, errors[:, rows])
        return predictions


def _inverse_root(square: Array) -> Array:
    values, vectors = spectrum(square.astype(np.float64))
    return vectors / np.sqrt(values)


def _by_size(groups: Array) -> list[Array]:
    """For each size of group, the rows of such groups: groups x size."""
    order = np.argsort(groups, kind="stable")
    sizes = np.bincount(groups)[groups[order]]
    return [order[sizes == size].reshape(-1, size) for size in np.unique(sizes)]


def _shrunk_grams(left: Array, right: Array, shrinks: Array) -> Array:
    """Strengths x groups x size x size."""
    if left.shape[1] == 1:  # one product serves all rows and strengths
        return (shrinks @ (left * right)[:, 0].T)[..., None, None]
    return np.stack([(left * shrink) @ right.swapaxes(1, 2) for shrink in shrinks])

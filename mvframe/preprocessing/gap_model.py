"""Filling empty cells from a few factors that all the views share.

A row of view v is ``loadings[v] @ [factors, 1]`` plus noise of the view's own size, as in probabilistic PCA and
MOFA. Factors and loadings are estimated in turn, each from the measured cells alone.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import attrs
import numpy as np
from scipy import sparse

from mvframe.compute.arrays import Array, Matrix, chunks, dense, squared_norms
from mvframe.compute.rows import Rows
from mvframe.numerics.sampling import sample_rows
from mvframe.preprocessing.subspace import Subspace

_MOST_FACTORS = 30  # each sample needs their number squared in memory
_ROWS_PER_VIEW = 2000  # fix the loadings of so few factors
_ROUNDS = 12  # the start is already near, and a guess for a gap need not be exact
_LEAST_NOISE = 1e-4  # as a share of a view's variance


@attrs.frozen(kw_only=True, eq=False)
class GapModel:
    """Its ``gaps`` mark the empty cells: for each view, a sparse boolean matrix of the view's shape."""

    loadings: list[Array]  # features by factors, and then a column for the features' means
    noise: list[float]

    @classmethod
    def fit(cls, views: Sequence[Rows], gaps: Sequence[Rows], present: Array) -> GapModel:
        """Learn from scaled views whose empty cells hold some rough guess."""
        chosen = np.unique(np.concatenate([sample_rows(has, _ROWS_PER_VIEW) for has in present.T]))
        blocks = [rows.where(chosen).take().astype(np.float64) for rows in views]
        present = present[chosen]
        measured = [_Measured.of(x, own.where(chosen).take()) for x, own in zip(blocks, gaps, strict=True)]
        factors, variances = _first_guess(blocks, present)
        products = _outer(factors)
        priors = np.ones((len(views), factors.shape[1] - 1))
        for _ in range(_ROUNDS):
            loadings, noise = [], []
            for v, has in enumerate(present.T):
                own, error = measured[v].regress(factors, products, has, priors[v])
                loadings.append(own)
                noise.append(max(error, _LEAST_NOISE * variances[v]))
                # A factor that a view hardly uses is held closer to zero in the next round.
                priors[v] = noise[v] / (np.mean(own[:, :-1] ** 2, axis=0) + noise[v] / has.sum())
            model = cls(loadings=loadings, noise=noise)
            factors, products = model._infer(measured, present)
        return model

    def apply(self, views: Sequence[Rows], gaps: Sequence[Rows], present: Array) -> list[Rows]:
        """The views with their empty cells filled."""
        factors = views[0].map(self._factors, *views[1:], *gaps, present).cache()
        return [
            rows.map(partial(_filled, loadings), own, factors)
            for rows, own, loadings in zip(views, gaps, self.loadings, strict=True)
        ]

    def _factors(self, *inputs: Matrix) -> Array:
        *matrices, present = inputs
        blocks, gaps = matrices[: len(self.noise)], matrices[len(self.noise) :]
        if not any(own.nnz for own in gaps):
            return np.zeros((len(present), 0))
        return self._infer(list(map(_Measured.of, blocks, gaps)), present)[0]

    def _infer(self, measured: Sequence[_Measured], present: Array) -> tuple[Array, Array]:
        """Each sample's expected ``[factors, 1]``, and their expected products with each other."""
        n, k = len(present), self.loadings[0].shape[1] - 1
        evidence, precision = np.zeros((n, k + 1)), np.zeros((n, k + 1, k + 1))
        for view, has, loadings, noise in zip(measured, present.T, self.loadings, self.noise, strict=True):
            evidence += view.values @ loadings / noise
            precision[has] += loadings.T @ loadings / noise
            for columns in view.gappy_columns():
                precision -= _weighted_sums(view.gaps[:, columns], _outer(loadings[columns] / noise**0.5))
        covariance = np.linalg.inv(precision[:, :k, :k] + np.eye(k))
        factors = _with_ones(np.einsum("nij,nj->ni", covariance, evidence[:, :k] - precision[:, :k, k]))
        products = _outer(factors)
        products[:, :k, :k] += covariance
        return factors, products


@attrs.frozen(eq=False)
class _Measured:
    values: Matrix  # zero in the gaps and in absent rows
    gaps: Matrix

    @classmethod
    def of(cls, block: Matrix, gaps: Matrix) -> _Measured:
        return cls(block - gaps.multiply(block), sparse.csc_array(gaps))

    def gappy_columns(self) -> list[Array]:
        columns = np.flatnonzero(np.diff(self.gaps.indptr))
        return [columns[cut] for cut in chunks(len(columns), 4 * _MOST_FACTORS**2)]

    def regress(self, factors: Array, products: Array, has: Array, prior: Array) -> tuple[Array, float]:
        """Each feature's ridge regression on the factors, and the mean squared error that is left."""
        evidence = self.values.T @ factors
        precision = products[has].sum(axis=0) + np.diag([*prior, 1e-6])
        loadings = np.linalg.solve(precision, evidence.T).T
        for columns in self.gappy_columns():
            own = precision - _weighted_sums(self.gaps[:, columns].T, products)
            loadings[columns] = np.linalg.solve(own, evidence[columns, :, None])[..., 0]
        error = squared_norms(self.values).sum() - np.sum(loadings * evidence)
        return loadings, float(error / max(has.sum() * len(loadings) - self.gaps.nnz, 1))


def gaps_in(raw: Matrix, present: Array) -> Matrix:
    """Mark the empty cells of the present rows."""
    if not sparse.issparse(raw):
        return sparse.csr_array(np.isnan(raw) & present[:, None])
    is_gap = np.isnan(raw.data) & np.repeat(present, np.diff(raw.indptr))
    gaps = sparse.csr_array((is_gap, raw.indices, raw.indptr), raw.shape, copy=True)
    gaps.eliminate_zeros()
    return gaps


def with_gaps(block: Matrix, gaps: Matrix) -> Matrix:
    """NaN in the marked cells. A block that has none keeps its storage."""
    return np.where(dense(gaps), np.nan, dense(block)) if gaps.nnz else block


def _first_guess(blocks: Sequence[Matrix], present: Array) -> tuple[Array, list[float]]:
    """The leading components of the joined views, and the variance of a cell of each view."""
    scores = [
        Subspace.fit(Rows.of(x), has, _MOST_FACTORS).scores(x, has)
        for x, has in zip(blocks, present.T, strict=True)
    ]
    widths = [x.shape[1] for x in blocks]
    left = np.linalg.svd(np.hstack([own / np.linalg.norm(own) for own in scores]), full_matrices=False)[0]
    n_factors = np.clip(min(len(present) // 4, sum(widths) // 2), 1, _MOST_FACTORS)
    variances = [float(squared_norms(own).mean() / width) for own, width in zip(scores, widths, strict=True)]
    return _with_ones(left[:, :n_factors] * len(present) ** 0.5), variances


def _filled(loadings: Array, block: Matrix, gaps: Matrix, factors: Array) -> Matrix:
    if gaps.nnz == 0:
        return block
    if not sparse.issparse(block):
        return np.where(dense(gaps), (factors @ loadings.T).astype(block.dtype), block)
    rows, columns = gaps.nonzero()
    guesses = np.einsum("ij,ij->i", factors[rows], loadings[columns]).astype(block.dtype)
    return block - gaps.multiply(block) + sparse.csr_array((guesses, (rows, columns)), block.shape)


def _with_ones(factors: Array) -> Array:
    return np.column_stack([factors, np.ones(len(factors))])


def _outer(rows: Array) -> Array:
    return rows[:, :, None] * rows[:, None, :]


def _weighted_sums(marks: Matrix, squares: Array) -> Array:
    """For each row of ``marks``, the sum of the matrices that it marks."""
    if marks.nnz > 0.05 * np.prod(marks.shape):  # from here on, BLAS beats a sparse product
        marks = dense(marks).astype(np.float64)
    return (marks @ squares.reshape(len(squares), -1)).reshape(-1, *squares.shape[1:])

"""How much of each view is signal, judged without labels, and the voice that this earns it."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.stats import rankdata

from mvframe.compute.arrays import Array, Matrix, dense, reciprocal, rows_at_once, unit_rows
from mvframe.compute.rows import Rows
from mvframe.numerics.products import filled_by_column, inner_products
from mvframe.numerics.sampling import evenly_spaced, sample_rows
from mvframe.numerics.splits import has_two_modes

_GLANCE = 256  # rows, which usually prove that every view has a full voice, at a ninth of the cost
_ROWS = 768  # whose similarities measure a reliability to within 0.003
_FULL_VOICE = 0.25  # the reliability that earns it, which nearly every real view has
_COPY = 0.98  # the alignment above which a view only repeats another, and so cannot vouch for it
_NARROW = 100  # columns; among more, the shape of single ones counts for nothing
_BINS = 4  # the fewest that tell a column's middle from its ends
_CLEAR_GAP = 4.0  # z, which noise reaches in none of a hundred columns


def earned_voices(views: Sequence[Rows], present: Array) -> Array:
    """Return each view's voice, from 0 for noise or one unrelated column to 1 for a view with clear signal.

    A view's reliability is the share of the variance in its samples' similarities that a second measurement
    repeats: its own other columns, or another view. A column with two clear modes counts as signal, too.
    The voice grows with it, and is full at 0.25 or at half
    the best view's. Where the samples are too few to tell the views apart, all keep a full voice.
    """
    if len(views) == 1 or (
        len(present) > _GLANCE and _proven(views, present, _GLANCE)[0].min() >= _FULL_VOICE
    ):
        return np.ones(len(views))
    proven, judged = _proven(views, present, _ROWS)
    enough = np.minimum([proven.max() / 2], _FULL_VOICE)
    return np.where(judged, np.minimum(proven * reciprocal(enough), 1), 1)


def _proven(views: Sequence[Rows], present: Array, n_rows: int) -> tuple[Array, Array]:
    """Each view's reliability less what chance could add, and whether the rows are enough to judge the view."""
    rows = evenly_spaced(len(present), n_rows)
    present = present[rows]
    samples = [_sample(view, rows[has]) for view, has in zip(views, present.T, strict=True)]
    similarities = np.zeros((len(views), len(rows), len(rows)), np.float32)
    own = np.zeros(len(views))
    is_lone = np.zeros(len(views), bool)
    for v, x in enumerate(samples):
        if x.shape[0] >= 4:
            directions = _directions(x)
            gram = _centred_gram(directions)
            similarities[v][np.outer(present[:, v], present[:, v])] = gram.ravel()
            is_lone[v] = _is_one_variable(x)
            own[v] = 0 if is_lone[v] else max(_coherence(directions, gram), _binned_coherence(x))
            if own[v] < _FULL_VOICE and n_rows == _ROWS:
                own[v] = max(own[v], _share_with_two_modes(x))
    alignments = _alignments(similarities, present)
    alignments[(alignments < 0) | (alignments > _COPY)] = 0
    # Two measurements agree at most by the geometric mean of their reliabilities.
    reliability = np.maximum(own, np.max(alignments**2 * reciprocal(np.maximum(alignments, own)), axis=1))
    error = 2 / np.maximum(present.sum(axis=0), 1)  # the standard deviation of chance
    proven = np.maximum(reliability - 3 * error, 0)
    return proven, (reliability.max() > np.where(is_lone, 4, 8) * error) & proven.any()


def _sample(view: Rows, rows: Array) -> Matrix:
    """The rows, without the columns that are empty in them, or in as many dense ones as memory allows."""
    chosen = view.where(np.isin(np.arange(len(view)), rows))
    if sparse.issparse(first := view.take(np.zeros(1, int))):
        x = chosen.take()
        return x[:, np.union1d(np.flatnonzero(filled_by_column(x)), [0])].astype(np.float64)
    columns = sample_rows(first.shape[1], rows_at_once(_ROWS))
    return chosen.map(lambda block: block[:, columns]).take().astype(np.float64)


def _share_with_two_modes(x: Matrix) -> float:
    """Of the columns. One with few different values is a category or a count, whose gaps are no finding."""
    n, width = x.shape
    columns = dense(x).T if width <= _NARROW else ()
    return sum(len(np.unique(own)) > n / 4 and has_two_modes(own) > _CLEAR_GAP for own in columns) / width


def _directions(x: Matrix) -> Matrix:
    """Unit rows, so that no outlier decides. Centring would fill a mostly-zero view, and changes it little."""
    filled = x.count_nonzero() if sparse.issparse(x) else np.count_nonzero(x)
    return unit_rows(x if 2 * filled < np.prod(x.shape) else dense(x) - x.mean(axis=0))


def _centred_gram(x: Matrix) -> Array:
    """The inner products of different rows, centred so that products of two such matrices have no bias."""
    n, gram = x.shape[0], inner_products(x, x)
    np.fill_diagonal(gram, 0)
    means = gram.sum(axis=0) / (n - 2)
    gram += means.sum() / (n - 1) - means - means[:, None]
    np.fill_diagonal(gram, 0)
    return gram


def _is_one_variable(x: Matrix) -> bool:
    """Whether a view is one column, or one category spread over indicator columns."""
    n, width = x.shape
    return width == 1 or len(np.unique((x @ np.cos(np.arange(width))).round(9))) <= min(width, n / 4)


def _coherence(x: Matrix, gram: Array) -> float:
    """Cronbach's alpha of the similarities: the share of their variance that independent columns would lack."""
    n, squares = x.shape[0], x * x
    m1, m2, m3, m4 = (power.mean(axis=0) for power in (x, squares, squares * x, squares * squares))
    variances, fourths = m2 - m1**2, m4 - 4 * m1 * m3 + 6 * m1**2 * m2 - 3 * m1**4
    alone = np.sum((n**2 - 3 * n + 3) * variances**2 - (n - 1) * fourths) * n / ((n - 1) * (n - 2) * (n - 3))
    together = np.vdot(gram, gram) / (n * (n - 3))
    return float(1 - alone / together) if together > 0 else 0.0


def _binned_coherence(x: Matrix) -> float:
    """The same for the columns' quartiles. It sees the clusters in columns that do not correlate."""
    n, width = x.shape
    if width > _NARROW:
        return 0.0
    bins = np.eye(_BINS)[(rankdata(dense(x), "min", axis=0) - 1).astype(int) * _BINS // n]
    bins -= bins.mean(axis=0)
    products = bins.reshape(n, -1).T @ bins.reshape(n, -1)
    energies = np.sum(products.reshape(width, _BINS, width, _BINS) ** 2, axis=(1, 3))
    spreads = np.sum(bins**2, axis=(0, 2))
    between = np.triu(energies - np.outer(spreads, spreads) / (n - 1), 1).sum() * 2
    return float(between / (between + np.trace(energies))) if between > 0 else 0.0


def _alignments(similarities: Array, present: Array) -> Array:
    """The cosines between the views' similarities, each pair on the samples that it shares."""
    flat = similarities.reshape(len(similarities), -1)
    shown = present.astype(np.float32)
    energies = np.array([np.sum(own**2 @ shown * shown, axis=0) for own in similarities], np.float64)
    return flat @ flat.T * reciprocal(np.sqrt(energies * energies.T))

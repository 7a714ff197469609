"""A classifier that needs only a few of the features."""

from collections.abc import Sequence
from typing import Any, ClassVar

import attrs
import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from scipy.stats import chi2

from mvframe.numerics import dense
from mvframe.plugin import Array, Data, Matrix, Selector, State, mention, option, whole
from mvframe_supervised.calibration import class_shares, class_weights, reweighted, softened
from mvframe_supervised.choosing import choose_features, columns_of, split_by_view
from mvframe_supervised.discriminant import Discriminant
from mvframe_supervised.landmarks import draw
from mvframe_supervised.novelty import exceeds_usual

_DEFAULT_FEATURES = 20
_MOST_FEATURES = 2000
_FOLDS = 5
_CHOOSING_ROWS = 5000


class Panel(Selector):
    """Picks a few features across the views, and then classifies by those alone.

    Features are added one at a time, each for what it adds to the others. The classifier is a linear
    discriminant analysis. Its probabilities are calibrated by a cross-validation that repeats the choice.

    Parameters
    ----------
    n_features : int, optional
        The size of the panel. None takes 20, or all the features if there are fewer.
    class_weight : "balanced" or dict, optional
        Counts all classes equally, or each by its weight, in the choice and in the probabilities.
    """

    allows_missing: ClassVar[bool] = True
    allows_unlabelled: ClassVar[bool] = True

    n_features: int | None = option(None, whole(1, also=(None,)))
    class_weight: Any = None

    def choose(self, data: Data, /) -> State:
        count, weights = self._count(sum(data.widths)), class_weights(self.class_weight, data)
        classes = data.classes()
        rows = np.flatnonzero(classes >= 0)
        rows = rows[draw(classes[rows], _CHOOSING_ROWS, data.rng)]
        views, present, classes = [x.take(rows) for x in data.views], data.present[rows], classes[rows]
        chosen = choose_features(views, present, classes, weights, count)
        distances = _held_out_distances(views, present, classes, weights, count)
        return {
            "columns": split_by_view(chosen, data.widths),
            "sharpness": _sharpness(distances[0], classes),
            "usual": _strangeness(*distances),
        }

    def learn(self, data: Data, /) -> State:
        classes = data.classes()
        values, has = columns_of([x.take() for x in data.views], data.present, np.arange(sum(data.widths)))
        known, prior = classes >= 0, class_shares(classes)
        model = Discriminant.fit(values[known], has[known], classes[known], len(prior))
        return {
            "model": attrs.asdict(model),
            "prior": prior,
            "weights": class_weights(self.class_weight, data),
            "slopes": model.slopes(),
            "sharpness": 1.0,  # until that from `choose` takes its place
        }

    def encode(self, state: State, view: int, block: Matrix, /) -> Array:
        return dense(block)

    def combine(self, state: State, codes: Sequence[Array], present: Array, /) -> Array:
        distances, _ = _distances(state, codes, present)
        logits = np.log(state["prior"]) - state["sharpness"] * distances / 2
        return reweighted(softmax(logits, axis=1), state["weights"])

    def novel(self, state: State, codes: Sequence[Array], present: Array, /) -> Array:
        return exceeds_usual(_strangeness(*_distances(state, codes, present)), state["usual"])

    def _count(self, width: int) -> int:
        limit = min(width, _MOST_FEATURES)
        if self.n_features is not None and self.n_features > limit:
            raise ValueError(
                f"{mention('n_features', self.n_features)} is too many: the views have {width:,} features, and a "
                f"panel takes at most {_MOST_FEATURES:,}."
            )
        return self.n_features or min(_DEFAULT_FEATURES, limit)


def _distances(state: State, codes: Sequence[Array], present: Array) -> tuple[Array, Array]:
    """Each sample's distance to each class, and over how many features."""
    values, has = columns_of(codes, present, np.arange(sum(code.shape[1] for code in codes)))
    return Discriminant(**state["model"]).distances(values, has), has.sum(axis=1)


def _held_out_distances(
    views: Sequence[Matrix], present: Array, classes: Array, weights: Array, count: int
) -> tuple[Array, Array]:
    """The same for the training samples, each under a panel that was chosen and fitted without it."""
    folds = np.argsort(np.argsort(classes, kind="stable")) % _FOLDS
    distances, sizes = np.empty((len(classes), len(weights))), np.empty(len(classes))
    for fold in np.unique(folds):
        train, test = folds != fold, folds == fold
        chosen = choose_features([x[train] for x in views], present[train], classes[train], weights, count)
        values, has = columns_of(views, present, chosen)
        model = Discriminant.fit(values[train], has[train], classes[train], len(weights))
        distances[test], sizes[test] = model.distances(values[test], has[test]), has[test].sum(axis=1)
    return distances, sizes


def _sharpness(distances: Array, classes: Array) -> float:
    """The factor on the log likelihoods that best predicts held-out classes. It is near 0 if the panel is noise."""
    prior = class_shares(classes)
    targets = softened(classes, prior)

    def loss(sharpness: float) -> float:
        return -np.sum(targets * log_softmax(np.log(prior) - sharpness * distances / 2, axis=1))

    return float(minimize_scalar(loss, bounds=(0, 2)).x)


def _strangeness(distances: Array, sizes: Array) -> Array:
    """The distance to the nearest class, on a scale that does not depend on the number of features."""
    degrees = np.maximum(sizes, 1)
    return (np.maximum(distances.min(axis=1), 0) - chi2.mean(degrees)) / chi2.std(degrees)

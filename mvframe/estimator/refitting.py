"""Fitting copies of a model: on some of the samples, as in cross-validation, or on a part of the views."""

from collections.abc import Callable
from typing import Any, TypeVar

import attrs
import numpy as np
import pandas as pd
from sklearn.base import clone
from tqdm.auto import tqdm

from mvframe.checks import Tell, ignore
from mvframe.compute.arrays import Array
from mvframe.estimator.base import Method
from mvframe.estimator.fitted import Fitted
from mvframe.estimator.preparing import Training
from mvframe.numerics.resampling import Resampling
from mvframe.numerics.sampling import with_every_view
from mvframe.parts.options import parts_of, slots_of
from mvframe.views.container import Views
from mvframe.views.links import with_links_from
from mvframe.views.schema import Schema
from mvframe.views.selection import Selection

M = TypeVar("M", bound=Method)


def refit(model: M, views: Views, y: Array | None = None) -> M:
    """Return a copy of the model, fitted to samples that a fit has checked before: it warns of nothing in them."""
    copy = clone(model).set_params(views=None)
    return copy._adopt(copy._fit(views, Schema.of(views), y, ignore))


def held_out(
    model: M, views: Views, y: Array | None, folds: list[Array], predict: Callable[[M, Views], pd.DataFrame]
) -> pd.DataFrame:
    """Return each fold's ``predict(model, samples)``, from a `refit` of a fitted model without that fold.

    All preparation is done inside the folds. Make these with `Resampling.folds`. The result is indexed by position,
    and ascends.
    """
    frames, views = [], with_links_from(views, model._fitted.preprocessor.networks)
    for number, test in enumerate(
        tqdm(folds, unit=" folds", leave=False, delay=1, disable=not model.verbose), 1
    ):
        train = np.setdiff1d(np.arange(len(views)), test)
        try:
            own = refit(clone(model).set_params(verbose=False), views[train], None if y is None else y[train])
            # A sample keeps its links to the others, whose labels are not used.
            frame = predict(own, own._match(views if views.links else views[test], ignore))
        except ValueError as error:
            raise ValueError(f"In fold {number} of the cross-validation: {error}") from error
        frames.append((frame.iloc[test] if views.links else frame).set_axis(test))
    return pd.concat(frames).sort_index()


@attrs.frozen(eq=False)
class Subsamples:
    """Samples that are checked and prepared once, to learn from many parts of them. No label may be involved."""

    fitted: Fitted
    training: Training
    rows: Array  # the samples that the method sees: not the copies, if it would leave them out
    resampling: Resampling  # of those

    @classmethod
    def of(cls, model: Method, views: Views, resampling: Resampling) -> "Subsamples":
        views = with_links_from(views, model._fitted.preprocessor.networks)
        training = model._prepare(views, None, np.random.default_rng(0), ignore)
        rows = np.arange(len(views)) if training.originals is None else np.unique(training.originals)
        fitted = attrs.evolve(model._fitted, preprocessor=training.preprocessor, originals=None)
        return cls(fitted, training, rows, resampling[rows])

    def draw(self, share: float, rng: np.random.Generator) -> Array:
        """Mark a share of the `rows`, by whole groups."""
        keep = np.isin(np.arange(len(self.rows)), self.resampling.subsample(share, rng))
        present = self.training.distinct.present[:, list(self.training.preprocessor.used)]
        return with_every_view(self.training.rows, present, keep, rng.random(len(keep)), 2)

    def learn(self, model: M, keep: Array, rng: np.random.Generator) -> M:
        """A copy of the model that has learned from the marked `rows`."""
        model = clone(model).set_params(views=None, verbose=False, groups=self.resampling.groups[keep])
        model.check_size(int(keep.sum()), self.fitted.schema.widths, self.training.parts)
        state = model._learn(model._training_data(self.training.only(keep), rng, ignore))
        return model._adopt(attrs.evolve(self.fitted, state=state))


def narrowed(model: M, selection: Selection, **changes: Any) -> M:
    """A copy of the model, with options for only the views that the ``selection`` takes."""
    parts = parts_of(type(model), model.get_params(deep=False), selection.whole.names)
    per_view = [name for name, slot in slots_of(type(model)).items() if slot.per_view]
    options = {name: [parts[name][view] for view in selection.views] for name in per_view}
    return clone(model).set_params(views=None, **options | changes)


def fit_on_part(model: Method, part: Views, y: Any, selection: Selection, tell: Tell) -> Fitted:
    """Fit a `narrowed` model to views that the ``selection`` has taken."""
    return attrs.evolve(Method._fit(model, part, Schema.of(part), y, tell), selection=selection)

"""A predicted view on the command line: how well each feature is predicted."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from mvframe.cli.console import note, show_table
from mvframe.compute.arrays import Array
from mvframe.estimator import Fit
from mvframe.io.writers import as_cell
from mvframe.views import Views

_SHOWN_FEATURES = 20


def predicted_view(fit: Fit, views: Views) -> Array:
    """The target of each sample, and NaN for one that has no other view to predict it from."""
    views = fit.match(views)
    has = views.present[:, fit.usable_views(views)].any(axis=1)
    if has.all():
        return fit.model.predict(views)
    warnings.warn(f"Samples that have only {fit.model.target_!r} get no prediction (NaN).", stacklevel=2)
    predicted = np.full((len(views), len(fit.model.get_feature_names_out())), np.nan)
    if has.any():
        predicted[has] = fit.model.predict(views[has])
    return predicted


def show_feature_scores(scores: pd.Series, target: str) -> None:
    known = scores.dropna().sort_values(ascending=False)
    note(
        f"Cross-validated R2 of the {len(known):,} varying features of {target!r}: mean {known.mean():.2f}, median "
        f"{known.median():.2f}. It is 1 for a perfect prediction, and 0 for one no better than the feature's mean."
    )
    if len(known) > _SHOWN_FEATURES:
        note(f"The best {_SHOWN_FEATURES}; --scores FILE lists all:")
    show_table(known.head(_SHOWN_FEATURES).map("{:.2f}".format).reset_index())
    note(f"The fit has seen the samples that have {target!r}, so their predictions are closer than that.")


def write_feature_scores(scores: pd.Series, path: Path) -> None:
    lines = [f"{as_cell(name)},{'' if pd.isna(r2) else r2}\n" for name, r2 in scores.items()]
    path.write_text("".join(["feature,r2\n", *lines]), encoding="utf-8")

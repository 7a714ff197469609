"""Predicted classes on the command line: cross-validating them, and saying how good they are."""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold
from tqdm import tqdm

from mvframe.cli.console import note, on_terminal, show_table
from mvframe.compute.arrays import Array
from mvframe.estimator import Fit
from mvframe.io.records import listing
from mvframe.views import Views

_WIDEST_TABLE = 20  # classes
_SHOWN_CONFUSIONS = 10


def class_columns(fit: Fit) -> list[str]:
    return ["class", "probability", *(["novel"] if fit.model.flags_novel_samples else [])]


def predicted_classes(fit: Fit, views: Views) -> pd.DataFrame:
    """Each sample's class, its probability and, if the method can tell, whether it is like no training class."""
    views = fit.match(views)
    probabilities = np.asarray(fit.model.predict_proba(views))
    columns = [_plain(fit.model.classes_)[probabilities.argmax(axis=1)], probabilities.max(axis=1)]
    if fit.model.flags_novel_samples:
        columns.append(np.asarray(fit.model.is_novel(views)))
    return pd.DataFrame(dict(zip(class_columns(fit), columns, strict=True)))


def splits(views: Views, labels: Array, folds: int, groups: str | None, seed: int) -> list[Array]:
    """The labelled rows that each fold holds out."""
    classes = pd.factorize(labels)[0]
    rows = np.flatnonzero(classes >= 0)
    members = None if groups is None else _group_codes(views, groups)[rows]
    most = np.bincount(classes[rows], minlength=1).max()
    folds = min(folds, most, most if members is None else len(set(members)))
    if folds < 2:
        raise ValueError(
            "Cross-validation needs two samples of one class" + (", and two groups." if groups else ".")
        )
    splitter = (StratifiedKFold if groups is None else StratifiedGroupKFold)(
        folds, shuffle=True, random_state=seed
    )
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of classes smaller than `folds`
        return [rows[test] for _, test in splitter.split(rows, classes[rows], members) if len(test)]


def cross_validated(fit: Fit, views: Views, labels: Array, tests: list[Array]) -> pd.DataFrame:
    """`predicted_classes` from fits without each labelled sample, and from the final fit for the others."""

    def predict(model: Fit, rows: Array) -> pd.DataFrame:
        if views.links:  # a sample keeps its links to the others, whose labels are not used
            return predicted_classes(model, views).iloc[rows]
        return predicted_classes(model, views[rows]).set_axis(rows)

    def parts() -> Iterator[pd.DataFrame]:
        for number, test in enumerate(
            tqdm(tests, unit=" folds", leave=False, disable=not on_terminal()), start=1
        ):
            train = np.setdiff1d(np.arange(len(views)), test)
            try:
                yield predict(Fit.of(clone(fit.model).fit(views[train], labels[train])), test)
            except ValueError as error:
                raise ValueError(f"In fold {number} of the cross-validation: {error}") from error

    with warnings.catch_warnings(action="ignore", category=UserWarning):  # the final fit gave them
        frames = list(parts())
    if (unlabelled := np.flatnonzero(pd.isna(labels))).size:
        frames.append(predict(fit, unlabelled))
    return pd.concat(frames).sort_index().assign(cross_validated=pd.notna(labels))


def show_accuracy(predicted: Array, labels: Array, title: str) -> None:
    """Print the accuracy beside that of guessing, and the confusion table."""
    known = pd.notna(labels)
    if not known.any():
        note("No scores: no sample has a label.")
        return
    truth, found = (pd.Series(_plain(own[known])) for own in (labels, predicted))
    if not (pd.api.types.is_numeric_dtype(truth) and pd.api.types.is_numeric_dtype(found)):
        truth, found = truth.astype(str), found.astype(str)
    right = truth == found
    note(f"{title} {right.mean():.1%} on {len(truth):,} labelled samples.")
    note(
        f"The mean over the classes is {right.groupby(truth).mean().mean():.1%}. Always naming the commonest class "
        f"would get {truth.value_counts(normalize=True).max():.1%} of the samples right."
    )
    _show_confusion(truth, found)


def warn_of_unknown_labels(classes: Array, labels: Array) -> None:
    learned = list(map(str, pd.unique(_plain(classes))))
    given = pd.Series(_plain(labels[pd.notna(labels)])).astype(str)
    if len(unknown := given[~given.isin(learned)]):
        warnings.warn(
            f"{len(unknown):,} labels are none of the model's classes, and count as errors: "
            f"{listing(unknown.unique())}. Its classes are {listing(learned)}.",
            stacklevel=2,
        )


def show_model(fit: Fit) -> None:
    """Print what each view is worth, or the features of a panel."""
    if len(fit.view_names) > 1 and (worth := fit.view_worth) is not None:
        note("Held-out accuracy with each view alone, without it, and with all:")
        show_table(worth.map("{:.1%}".format, na_action="ignore").fillna("").reset_index())
    if fit.panel is not None:
        note(f"The panel of {len(fit.panel)} features:")
        show_table(fit.panel.round(2).assign(**{"class": _plain(fit.panel["class"].to_numpy())}))


def _show_confusion(truth: pd.Series, found: pd.Series) -> None:
    names = sorted({*truth, *found})
    if len(names) <= _WIDEST_TABLE:
        note("Confusion table, with a row for each label and a column for each predicted class:")
        counts = pd.crosstab(truth, found).reindex(columns=names, fill_value=0)
        show_table(counts.reset_index(names="", allow_duplicates=True))
    elif (wrong := truth != found).any():
        note(f"The confusion table has {len(names)} classes. Its commonest errors:")
        pairs = pd.DataFrame({"label": truth[wrong], "predicted": found[wrong]}).value_counts()
        show_table(pairs.head(_SHOWN_CONFUSIONS).reset_index(name="samples"))


def _group_codes(views: Views, column: str) -> Array:
    if column not in views.obs:
        raise ValueError(
            f"--groups needs the column {column!r} in obs, which has: {listing(views.obs) or 'none'}."
        )
    codes = pd.factorize(views.obs[column])[0]
    return np.where(codes < 0, -1 - np.arange(len(codes)), codes)  # a sample of no group is its own


def _plain(labels: Array) -> Array:
    """Labels with gaps are read as 1.0, 2.0, ...; write them as 1, 2, ..."""
    return labels.astype(int) if labels.dtype.kind == "f" and (labels == np.rint(labels)).all() else labels

"""A predicted view on the command line: how well each feature is predicted."""

from pathlib import Path

import pandas as pd

from mvframe.cli.classes import show_table
from mvframe.cli.console import note
from mvframe.io.writers import as_cell

_SHOWN_FEATURES = 20


def show_feature_scores(scores: pd.Series, target: str) -> None:
    known = scores.dropna().sort_values(ascending=False)
    note(
        f"Cross-validated R2 of the {len(known):,} varying features of {target!r}: mean {known.mean():.2f}, median "
        f"{known.median():.2f}. It is 1 for a perfect prediction, and 0 for one no better than the feature's mean."
    )
    if len(known) > _SHOWN_FEATURES:
        note(f"The best {_SHOWN_FEATURES}; --scores FILE lists all:")
    show_table(known.head(_SHOWN_FEATURES).map("{:.2f}".format).reset_index())


def write_feature_scores(scores: pd.Series, path: Path) -> None:
    lines = [f"{as_cell(name)},{'' if pd.isna(r2) else r2}\n" for name, r2 in scores.items()]
    path.write_text("".join(["feature,r2\n", *lines]), encoding="utf-8")

"""From a fitted model to the results that a command writes and scores."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import pandas as pd
from tqdm import tqdm

from mvframe import __version__
from mvframe.cli.classes import class_columns, predicted_classes
from mvframe.cli.console import note, on_terminal
from mvframe.cli.translations import predicted_view
from mvframe.compute.arrays import Array, spans
from mvframe.estimator import Fit
from mvframe.io.output import Output
from mvframe.io.reading import Dataset
from mvframe.io.writers import takes_a_key, write_text, writer_for
from mvframe.parts.registry import name_of
from mvframe.views import Views

_CHUNK_ROWS = 2**16
_CHUNK_CELLS = 2**26  # a chunk of a zarr array is read whole


def check_output(path: Path | None, key: str | None) -> None:
    """Refuse, before the work starts, results that could not be written."""
    if path:
        writer_for(path)
    if key and not (path and takes_a_key(path)):
        raise ValueError("--key names a result inside a file that keeps several. Give such a file with -o.")


def results_of(fit: Fit, views: Views, dataset: Dataset, key: str | None = None) -> Output:
    """The model's output for ``views``, which is computed as it is written."""
    compute: Callable[[Views], Array | pd.DataFrame]
    if fit.classifies:
        columns, compute = class_columns(fit), partial(predicted_classes, fit)
    elif fit.translates:
        columns, compute = list(fit.model.get_feature_names_out()), partial(predicted_view, fit)
    elif fit.clusters:
        columns, compute = ["cluster"], lambda rows: fit.model.predict(rows)
    else:
        columns, compute = list(fit.model.get_feature_names_out()), lambda rows: fit.model.transform(rows)
    return Output(
        views=dataset.views,
        columns=columns,
        chunks=_chunks(compute, views, whole=fit.mixes_samples),
        predicted_view=fit.model.target_ if fit.translates else None,
        files=dataset.files,
        settings=_settings(fit),
        key=key or "mvframe",
    )


def cluster_table(fit: Fit, details: bool) -> pd.DataFrame:
    """The fitted samples' clusters and, as ``details``, their confidence and their clusters at other counts."""
    found = fit.findings
    table = pd.DataFrame({"cluster": found.labels})
    if details and found.confidence is None:
        note(f"{fit.name} gives no confidence, so there is no such column.")
    elif details:
        table["confidence"] = found.confidence
    if details and found.nested_labels is not None:
        others = {labels.max() + 1: labels for labels in found.nested_labels.T}
        for count in sorted(others.keys() - {found.n_clusters}):
            table[f"cluster_of_{count}"] = others[count]
    return table


def gathered(results: Output) -> tuple[Output, Array]:
    """Compute all rows now, for scores or plots: the clusters or classes, or else all the columns."""
    whole = pd.concat(results.frames())
    values = whole.iloc[:, 0] if results.has_groups else whole
    return attrs.evolve(results, chunks=[whole]), values.to_numpy()


def write_file(results: Output, path: Path) -> None:
    writer_for(path)(results, path)


def print_csv(results: Output) -> None:
    write_text(results, sys.stdout.buffer)
    sys.stdout.buffer.flush()  # now, while a closed pipe or a full disk can still be handled


def _settings(fit: Fit) -> dict[str, str | float]:
    options = {
        name: value if isinstance(value, int | float) else str(value)
        for name, value in fit.model.get_params().items()
    }
    return options | {
        "method": name_of(fit.model),
        "version": __version__,
        "views": ", ".join(fit.view_names),
    }


def _chunks(compute: Callable[[Views], Any], views: Views, whole: bool) -> Iterator[Array | pd.DataFrame]:
    size = len(views) if whole else int(np.clip(_CHUNK_CELLS // views.shape[1], 1, _CHUNK_ROWS))
    with tqdm(total=len(views), unit=" rows", leave=False, delay=1, disable=not on_terminal()) as bar:
        for rows in spans(len(views), size):
            chunk = compute(views[rows])
            yield chunk if isinstance(chunk, pd.DataFrame) else np.asarray(chunk)
            bar.update(rows.stop - rows.start)

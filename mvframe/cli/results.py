"""From a fitted model to the results that a command writes and scores."""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import attrs
import numpy as np
import pandas as pd
from tqdm import tqdm

from mvframe import __version__
from mvframe.cli.console import note, on_terminal
from mvframe.compute.arrays import Array, spans
from mvframe.estimator import Fit
from mvframe.io.output import Output
from mvframe.io.reading import Dataset
from mvframe.io.writers import takes_a_key, write_text, writer_for
from mvframe.parts.registry import name_of
from mvframe.views import Views

_CHUNK_ROWS = 2**16
_CHUNK_CELLS = 2**26  # a chunk of a zarr array is read whole
_SCORE_NAMES = {"nmi": "NMI", "ari": "ARI"}


def check_output(path: Path | None, key: str | None) -> None:
    """Refuse, before the work starts, results that could not be written."""
    if path:
        writer_for(path)
    if key and not (path and takes_a_key(path)):
        raise ValueError("--key names a result inside a file that keeps several. Give such a file with -o.")


def results_of(fit: Fit, views: Views, dataset: Dataset, key: str | None = None) -> Output:
    """The model's output for ``views``, which is computed as it is written."""
    if fit.clusters or fit.classifies:
        columns, compute = ["cluster" if fit.clusters else "class"], lambda rows: fit.model.predict(rows)
    else:
        columns, compute = list(fit.model.get_feature_names_out()), lambda rows: fit.model.transform(rows)
    return Output(
        views=dataset.views,
        columns=columns,
        chunks=_chunks(compute, views, whole=fit.mixes_samples),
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


def show_scores(values: Array, labels: Array, *, seen_in_fit: bool = False) -> None:
    """Compare clusters or an embedding with the known labels, leaving out samples that have none."""
    from mvframe.evaluation import clustering_scores, neighbor_accuracy

    labelled = np.count_nonzero(pd.notna(labels))
    if labelled < 2:
        note("No scores: they need two samples with labels.")
        return
    if values.ndim == 2 and pd.Series(labels).nunique() == labelled:
        note("No scores: no two samples have the same label.")
        return
    if values.ndim == 1:
        scores = clustering_scores(labels, values)
    else:
        scores = {"leave-one-out 1-NN accuracy": neighbor_accuracy(values, labels)}
    listed = ", ".join(f"{_SCORE_NAMES.get(name, name)} {score:.1%}" for name, score in scores.items())
    caveat = " The fit has seen these labels, so new samples will score lower." if seen_in_fit else ""
    note(f"Scores on {labelled} labelled samples: {listed}.{caveat}")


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


def _chunks(compute: Callable[[Views], Array], views: Views, whole: bool) -> Iterator[Array]:
    size = len(views) if whole else int(np.clip(_CHUNK_CELLS // views.shape[1], 1, _CHUNK_ROWS))
    with tqdm(total=len(views), unit=" rows", leave=False, delay=1, disable=not on_terminal()) as bar:
        for rows in spans(len(views), size):
            yield np.asarray(compute(views[rows]))
            bar.update(rows.stop - rows.start)

"""What ``mvframe compare`` prints, writes and draws."""

from pathlib import Path
from typing import Any

import click
import pandas as pd
from matplotlib.figure import Figure

from mvframe.cli.console import aligned
from mvframe.evaluation import plot_accuracy, plot_precision_recall, plot_spread, summarize
from mvframe.evaluation.results import CONSENSUS, SCORES, TITLES, columns_among
from mvframe.io.writers import as_cell


def show_table(results: pd.DataFrame, retrieved: int) -> None:
    """Print a line for each method and view: its dimensions side by side, or else its scores."""
    summary, repeats = summarize(results), results["repeat"].nunique()
    names = ["method", "view"] if summary["view"].nunique() > 1 else ["method"]
    click.echo(
        f"Mean (standard deviation) of {repeats} repeats, in %." if repeats > 1 else "One repeat, in %."
    )
    if "train_share" in summary:
        for share, rows in summary.groupby("train_share"):
            columns = {f"d = {d}": (own, "accuracy") for d, own in rows.groupby("dimension")}
            _show_block(f"1-NN accuracy, {share:.0%} training", names, columns, repeats)
        return
    blocks = {"Clustering": summary}
    if "n_retrieved" in summary:
        retrieved = min(retrieved, summary["n_retrieved"].max())
        by_dimension = summary[summary["n_retrieved"] == retrieved].groupby("dimension")
        blocks = {f"Retrieval of {retrieved} samples, d = {d}": rows for d, rows in by_dimension}
    for title, rows in blocks.items():
        _show_block(title, names, {TITLES[s]: (rows, s) for s in columns_among(rows, SCORES)}, repeats)


def write_runs(results: pd.DataFrame, path: Path) -> None:
    cells = results.astype(object).where(results.notna(), "").map(as_cell)
    path.write_text(
        "".join(",".join(row) + "\n" for row in [list(cells), *cells.to_numpy()]), encoding="utf-8"
    )


def draw(results: pd.DataFrame, path: Path) -> None:
    """Draw the consensus: for each training share if there are any, an overview and the spread."""
    results = results[(results["view"] == CONSENSUS) & results["error"].isna()]
    panels = list(results.groupby("train_share")) if "train_share" in results else [(None, results)]
    figure = Figure(figsize=(11, 4 * len(panels)), layout="constrained")
    for (share, rows), (left, right) in zip(
        panels, figure.subplots(len(panels), 2, squeeze=False), strict=True
    ):
        if "dimension" not in rows:
            plot_spread(rows, "accuracy", ax=left)
            plot_spread(rows, "nmi", ax=right)
            continue
        d = rows["dimension"].max()
        largest = rows[rows["dimension"] == d]
        if share is None:
            plot_precision_recall(largest, ax=left).set_title(f"d = {d}")
        else:
            plot_accuracy(rows, ax=left).set_title(f"{share:.0%} training")
        plot_spread(largest, ax=right).set_title(f"d = {d}")
    figure.savefig(path, dpi=120)


def _show_block(
    title: str, names: list[str], columns: dict[str, tuple[pd.DataFrame, str]], repeats: int
) -> None:
    """Each of the ``columns`` is one score from some rows of a summary."""
    lines: dict[tuple[str, ...], dict[str, str]] = {}
    for heading, (rows, score) in columns.items():
        for row in rows.to_dict("records"):
            lines.setdefault(tuple(row[name] for name in names), {})[heading] = _cell(row, score, repeats)
    body = [[*name, *(cells.get(heading, "") for heading in columns)] for name, cells in lines.items()]
    click.echo(f"\n{title}\n{aligned([[*map(TITLES.get, names), *columns], *body])}")


def _cell(row: dict[str, Any], score: str, repeats: int) -> str:
    if not row["runs"]:
        return "failed"
    text = f"{100 * row[score]:.1f}"
    if row["runs"] > 1:
        text += f" ({100 * row[f'{score}_std']:.1f})"
    if row.get("n_components") != row.get("dimension"):
        text += f" at d = {row['n_components']}"
    return text if row["runs"] == repeats else f"{text}, {row['runs']} of {repeats} runs"

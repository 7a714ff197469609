"""What ``mvframe compare`` prints, writes and draws."""

from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import click
import pandas as pd
from matplotlib.axes import Axes

from mvframe.cli.console import aligned
from mvframe.evaluation import plot_accuracy, plot_precision_recall, plot_spread, summarize
from mvframe.evaluation.results import CONSENSUS, SCORES, TITLES, columns_among
from mvframe.plots.drawing import save_panels

_INCHES = (5.5, 4)  # of a panel, with room for its legend


def show_table(results: pd.DataFrame, retrieved: int) -> None:
    """Print a line for each method and view: its dimensions side by side, or else its scores."""
    summary, repeats = summarize(results), results["repeat"].nunique()
    names = ["method", "view"] if summary["view"].nunique() > 1 else ["method"]
    kind = f"Mean (standard deviation) of {repeats} repeats" if repeats > 1 else "One repeat"
    click.echo(f"{kind}{' [95% interval]' if 'lower' in summary else ''}, in %.")
    scores, blocks = columns_among(summary, SCORES), {"Clustering": summary}
    if "train_share" in summary:
        blocks = {
            f"1-NN accuracy, {share:.0%} training": own for share, own in summary.groupby("train_share")
        }
    elif "n_retrieved" in summary:
        retrieved = min(retrieved, summary["n_retrieved"].max())
        by_dimension = summary[summary["n_retrieved"] == retrieved].groupby("dimension")
        blocks = {f"Retrieval of {retrieved} samples, d = {d}": rows for d, rows in by_dimension}
    for title, rows in blocks.items():
        lines: dict[tuple[str, ...], dict[str, str]] = {}
        for row, score in product(rows.to_dict("records"), scores):
            heading = f"d = {row['dimension']}" if "train_share" in row else TITLES[score]
            lines.setdefault(tuple(row[name] for name in names), {})[heading] = _cell(row, score, repeats)
        cells = pd.DataFrame([*lines.values()], [*lines]).fillna("")
        body = [[*name, *own] for name, *own in cells.itertuples()]
        click.echo(f"\n{title}\n{aligned([[*map(TITLES.get, names), *cells], *body])}")


def draw(results: pd.DataFrame, path: Path) -> None:
    """Draw the consensus: for each training share if there are any, an overview and the spread."""
    results = results[(results["view"] == CONSENSUS) & results["error"].isna()]
    if "dimension" not in results:
        return save_panels([partial(plot_spread, results, own) for own in ("accuracy", "nmi")], path, _INCHES)

    def panel(plot: Callable[..., Axes], rows: pd.DataFrame, title: str) -> Callable[..., Any]:
        return lambda ax: plot(rows, ax=ax).set_title(title)

    d, panels = results["dimension"].max(), []
    for share, rows in results.groupby("train_share") if "train_share" in results else [(None, results)]:
        largest = rows[rows["dimension"] == d], f"d = {d}"
        overview = (
            (plot_accuracy, rows, f"{share:.0%} training") if share else (plot_precision_recall, *largest)
        )
        panels += [panel(*overview), panel(plot_spread, *largest)]
    return save_panels(panels, path, _INCHES)


def _cell(row: dict[str, Any], score: str, repeats: int) -> str:
    if not row["runs"]:
        return "failed"
    text = f"{100 * row[score]:.1f}"
    if row["runs"] > 1:
        text += f" ({100 * row[f'{score}_std']:.1f})"
    if score == "accuracy":
        text += f" [{100 * row['lower']:.0f}, {100 * row['upper']:.0f}]"
    if row.get("n_components") != row.get("dimension"):
        text += f" at d = {row['n_components']}"
    return text if row["runs"] == repeats else f"{text}, {row['runs']} of {repeats} runs"

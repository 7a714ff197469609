"""The tidy frames that comparisons return: a row per run, and a column per setting or score."""

import pandas as pd

CONSENSUS = "consensus"
SETTINGS = ["method", "view", "train_share", "dimension", "n_retrieved"]
SCORES = ["accuracy", "nmi", "ari", "purity", "precision", "recall", "f1", "map"]
TITLES = {name: name.capitalize() for name in SETTINGS + SCORES} | {
    "train_share": "Training",
    "n_retrieved": "Retrieved",
    "nmi": "NMI",
    "ari": "ARI",
    "map": "mAP",
}


def summarize(results: pd.DataFrame) -> pd.DataFrame:
    """Return the mean and the spread of each score over a comparison's repeats.

    Returns
    -------
    pandas.DataFrame
        A row for each method, view and setting. Each score has its mean, and its standard deviation as
        ``<score>_std``. ``runs`` counts the repeats that worked, and ``error`` says why another failed.
    """
    scores = columns_among(results, SCORES)
    wanted = {name: (name, "min") for name in columns_among(results, ["n_components"])}
    for score in scores:
        wanted |= {score: (score, "mean"), f"{score}_std": (score, "std")}
    wanted |= {"runs": (scores[0], "count"), "error": ("error", "first")}
    return results.groupby(columns_among(results, SETTINGS), sort=False).agg(**wanted).reset_index()


def columns_among(results: pd.DataFrame, names: list[str]) -> list[str]:
    return [name for name in names if name in results]

"""The demo: three bands of scikit-learn's 8 x 8 digits as three views."""

from pathlib import Path

import click
import numpy as np
from matplotlib.figure import Figure
from sklearn.cluster import SpectralClustering
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler

from mvframe import plots
from mvframe.cli.console import aligned
from mvframe.compute.arrays import Array
from mvframe.estimator import Method
from mvframe.estimator.building import build
from mvframe.evaluation import clustering_scores
from mvframe.plots.maps import tsne_points
from mvframe.views import Views

_BANDS = {"top": slice(0, 24), "middle": slice(24, 40), "bottom": slice(40, 64)}
_TRAIN_SHARE = 0.3  # as in the KMSA paper
_PLOTTED = 500  # so that five t-SNE maps take seconds


def run_demo(picture: Path, seed: int) -> None:
    pixels, digits = load_digits(return_X_y=True)
    views = Views({name: pixels[:, band] for name, band in _BANDS.items()})
    click.echo(f"{len(views)} handwritten digits, each cut into three views: {', '.join(views.names)}.")
    train, test = train_test_split(
        np.arange(len(views)), train_size=_TRAIN_SHARE, stratify=digits, random_state=seed
    )

    # Like KMSA by default, its rivals get z-scores from the training rows.
    scaled = StandardScaler().fit(pixels[train]).transform(pixels)
    spaces = {f"{name} alone": scaled[:, band] for name, band in _BANDS.items()}
    kmsa = build("kmsa", random_state=seed).fit(views[train])
    supervised = build("kmsa", graph="lda", random_state=seed).fit(views[train], digits[train])
    spaces |= {
        "views joined": scaled,
        "KMSA": kmsa.transform(views),
        "KMSA, supervised": supervised.transform(views),
    }
    accuracies = {
        name: KNeighborsClassifier(1).fit(points[train], digits[train]).score(points[test], digits[test])
        for name, points in spaces.items()
    }
    click.echo(f"\n1-NN accuracy on {len(test)} held-out digits, after training on {len(train)}:")
    rows = [
        (name, f"{accuracies[name]:.1%}", f"{points.shape[1]} columns") for name, points in spaces.items()
    ]
    click.echo(aligned(rows, "  "))
    weights = zip(views.names, kmsa.view_weights_, strict=True)
    click.echo(f"KMSA's view weights: {', '.join(f'{name} {weight:.2f}' for name, weight in weights)}")

    _compare_clusterings(views, StandardScaler().fit_transform(pixels), digits, seed)

    shown = test[:_PLOTTED]
    panels = {
        f"{name}: {accuracies[name]:.1%}": spaces[name][shown] for name in spaces if "supervised" not in name
    }
    _draw(panels, digits[shown], kmsa).savefig(picture, dpi=120)


def _compare_clusterings(views: Views, joined: Array, digits: Array, seed: int) -> None:
    spectral = SpectralClustering(10, affinity="nearest_neighbors", random_state=seed)
    clusterings = {
        "spectral clustering, views joined": spectral.fit_predict(joined),
        "SLESL": build("slesl", n_clusters=10, random_state=seed).fit_predict(views),
    }
    scores = {name: clustering_scores(digits, labels) for name, labels in clusterings.items()}
    click.echo("\nTen clusters, found without labels:")
    rows = [
        (name, f"accuracy {own['accuracy']:.1%}", f"NMI {own['nmi']:.1%}") for name, own in scores.items()
    ]
    click.echo(aligned(rows, "  "))


def _draw(panels: dict[str, Array], digits: Array, model: Method) -> Figure:
    figure = Figure(figsize=(13, 8), layout="constrained")
    figure.suptitle("Held-out digits by t-SNE, with their 1-NN accuracy")
    *axes, last = figure.subplots(2, 3).flat
    for ax, (title, points) in zip(axes, panels.items(), strict=True):
        plots.embedding(tsne_points(points), digits, ax=ax)
        ax.set(title=title, xlabel="", ylabel="", xticks=[], yticks=[])
    plots.view_weights(model, ax=last).set_title("KMSA's view weights")
    return figure

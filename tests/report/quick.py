"""Reports for tests that read them and do not look at them."""

from matplotlib.layout_engine import ConstrainedLayoutEngine
from sklearn.manifold import TSNE


def skip_layout_and_tsne(monkeypatch):
    """They take most of a report's time. Some tests of plots and of the report run them."""
    monkeypatch.setattr(TSNE, "fit_transform", lambda self, x: x[:, :2])
    monkeypatch.setattr(ConstrainedLayoutEngine, "execute", lambda self, figure: None)

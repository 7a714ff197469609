"""Several tables about the same samples: converted, joined by id, and matched to a fit."""

from mvframe.views.container import Views

__all__ = ["Views"]

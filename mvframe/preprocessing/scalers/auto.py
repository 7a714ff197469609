"""The default: a scaler chosen from each view's values."""

from typing import ClassVar

import attrs

from mvframe.compute.arrays import MOSTLY_ZERO
from mvframe.parts.data import View
from mvframe.parts.interfaces import Scaler
from mvframe.preprocessing.scalers.plain import Standard
from mvframe.preprocessing.scalers.tfidf import TfIdf


@attrs.frozen(kw_only=True)
class Auto:
    """Takes "tfidf" for non-negative views with over 70% zeros, and "standard" for the rest."""

    accepts_sparse: ClassVar[bool] = True

    def choose(self, view: View, /) -> Scaler:
        return TfIdf() if view.summary.low >= 0 and view.summary.density < MOSTLY_ZERO else Standard()

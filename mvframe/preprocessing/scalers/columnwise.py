"""The default of methods that keep only some of the features."""

from typing import ClassVar

import attrs

from mvframe.parts.data import View
from mvframe.parts.interfaces import Scaler
from mvframe.preprocessing.scalers.auto import Auto
from mvframe.preprocessing.scalers.logarithms import Log
from mvframe.preprocessing.scalers.tfidf import TfIdf


@attrs.frozen(kw_only=True)
class Columnwise:
    """As "auto", but with "log" in place of "tfidf", so that a feature's value depends on no other feature."""

    accepts_sparse: ClassVar[bool] = True

    def choose(self, view: View, /) -> Scaler:
        scaler = Auto().choose(view)
        return Log() if isinstance(scaler, TfIdf) else scaler

"""The base classes that make a method a scikit-learn estimator, and the typed view of a fit."""

from mvframe.estimator.base import Method
from mvframe.estimator.classifier import Classifier
from mvframe.estimator.clusterer import Clusterer
from mvframe.estimator.fit import Fit, Model
from mvframe.estimator.predictor import Regressor
from mvframe.estimator.reducer import Reducer
from mvframe.estimator.selector import Selecting, Selector
from mvframe.estimator.survival import SurvivalModel
from mvframe.estimator.translator import Translator

__all__ = [
    "Classifier",
    "Clusterer",
    "Fit",
    "Method",
    "Model",
    "Reducer",
    "Regressor",
    "Selecting",
    "Selector",
    "SurvivalModel",
    "Translator",
]

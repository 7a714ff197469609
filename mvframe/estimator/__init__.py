"""The base classes that make a method a scikit-learn estimator."""

from mvframe.estimator.base import Clusterer, Method, Reducer

__all__ = ["Clusterer", "Method", "Reducer"]

"""Factors, clusters and predictions from several tables about the same samples."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mvframe.estimator.building import build
    from mvframe.io.model_file import load, save
    from mvframe.io.reading import read_views
    from mvframe.parts.hooks import hookimpl
    from mvframe.parts.registry import available, register
    from mvframe.views import Views

__all__ = ["Views", "available", "build", "hookimpl", "load", "read_views", "register", "save"]
__version__ = "0.1.0"

# Names load on first use: scikit-learn and numba take seconds to import.
_HOMES = {
    "Views": "views",
    "available": "parts.registry",
    "build": "estimator.building",
    "hookimpl": "parts.hooks",
    "load": "io.model_file",
    "read_views": "io.reading",
    "register": "parts.registry",
    "save": "io.model_file",
}
_MODULES = (
    "evaluation",
    "exceptions",
    "explain",
    "numerics",
    "plots",
    "plugin",
    "report",
    "tasks",
    "testing",
)


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"mvframe.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'mvframe' has no attribute {name!r}")
    return getattr(import_module(f"mvframe.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]

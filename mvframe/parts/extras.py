"""Imports of the optional dependencies."""

import importlib
from types import ModuleType


def require_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or raise an ImportError that names the extra of mvframe that installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This needs {module}, which comes with mvframe's '{extra}' extra. "
            f'In your clone of mvframe, run: pip install ".[{extra}]"'
        ) from error

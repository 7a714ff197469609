"""Optional dependencies."""

from mvframe.parts.extras import require_extra

__all__ = ["require_extra"]

"""One HTML page about a result."""

from mvframe.report.rendering import render_report

__all__ = ["render_report"]

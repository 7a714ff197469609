"""Classifiers, and the prediction of one view from the others."""

from collections.abc import Mapping

import mvframe


@mvframe.hookimpl
def mvframe_parts() -> Mapping[str, Mapping[str, str]]:
    return {
        "task": {
            "classify": "mvframe_supervised.tasks:Classify",
            "translate": "mvframe_supervised.tasks:Translate",
        },
        "command": {name: f"mvframe_supervised.commands:{name}" for name in ("classify", "translate")},
        "method": {
            "panel": "mvframe_supervised.panel:Panel",
            "stack": "mvframe_supervised.stack:Stack",
            "translate": "mvframe_supervised.translate:Translate",
        },
    }

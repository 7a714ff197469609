"""Predicting classes, numbers, survival, and one view from the others."""

from collections.abc import Mapping

import mvframe

_TASKS = ("classify", "regress", "risk", "translate")


@mvframe.hookimpl
def mvframe_parts() -> Mapping[str, Mapping[str, str]]:
    return {
        "task": {name: f"mvframe_supervised.tasks:{name.title()}" for name in _TASKS},
        "command": {name: f"mvframe_supervised.commands:{name}" for name in _TASKS},
        "method": {
            "panel": "mvframe_supervised.panel:Panel",
            "regress": "mvframe_supervised.stack:Regress",
            "regress_panel": "mvframe_supervised.panel:RegressPanel",
            "risk": "mvframe_supervised.stack:Risk",
            "risk_panel": "mvframe_supervised.panel:RiskPanel",
            "stack": "mvframe_supervised.stack:Stack",
            "translate": "mvframe_supervised.translate:Translate",
        },
    }

"""The fits that model files of format 1 hold."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from mvframe.compute.arrays import Array
from mvframe.compute.rows import Rows
from mvframe.parts.registry import registry

_SAMPLED_ROWS = 64


def migrated(plain: dict[str, Any], impute: str | None) -> dict[str, Any]:
    """The plain form of a format-1 fit, as format 2 has it."""
    kept = {key: plain[key] for key in ("state", "code_widths", "output_shape", "n_samples")}
    gates = zip(plain["gates"], plain["layout"]["widths"], strict=True)
    by_view = [gate and _view_preprocessor(width, **gate) for gate, width in gates]
    return kept | {
        "schema": plain["layout"],
        "preprocessor": {"by_view": by_view, "impute": impute},
        "fingerprint": None,
        "sampled_fingerprint": plain["fingerprint"],
    }


def matches_sample(prepared: Iterable[Rows], sampled_fingerprint: Array) -> bool:
    """Format 1 knows its training data only by one number for each of 64 rows of each view."""
    found = []
    for rows in prepared:
        sample = rows.take(np.unique(np.linspace(0, len(rows) - 1, _SAMPLED_ROWS).astype(int)))
        found.append(sample @ np.cos(np.arange(sample.shape[1])))
    return np.allclose(
        np.transpose(found), sampled_fingerprint, rtol=0, atol=1e-4 * np.abs(sampled_fingerprint).max()
    )


def _view_preprocessor(width: int, scaler: dict[str, Any], **cleaner: Any) -> dict[str, Any]:
    return {
        "cleaner": cleaner,
        "density": scaler["filled_share"],
        "scaler": registry().find("scaler", f"core.{scaler['kind']}")(),
        "scaler_state": {key: scaler[key] for key in ("centre", "factor", "count_unit")},
        "reason": "as in the saved model",
        "repair": {"typical": np.zeros(width) if scaler["centre"] is None else scaler["centre"]},
        "scale": None,
    }

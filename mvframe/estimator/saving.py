"""What a model file holds of a fit: no samples unless they are allowed, and today's form whatever its format."""

from typing import Any

import attrs
import numpy as np

from mvframe.estimator.base import Method
from mvframe.estimator.fitted import PER_SAMPLE, Fitted
from mvframe.parts.registry import registry
from mvframe.parts.spelling import mention


def keep(model: Method, **facts: Any) -> None:
    """Let a fitted model, and its file, hold what only a command knows: see `Fitted`."""
    model._adopt(attrs.evolve(model._fitted, **facts))


def without_samples(model: Method) -> Fitted:
    """The model's fit, less the results for each sample from which that sample could be rebuilt."""
    fitted, allow = model._fitted, mention("include_samples", True)
    if fitted.revealing is None:
        raise ValueError(
            f"This model is from an older file, and may hold its training samples. Save it with {allow}."
        )
    optional = (
        {*PER_SAMPLE, *model.per_sample} if model.takes_new_samples or "labels_" in fitted.state else set()
    )
    state = {
        key: value
        for key, value in fitted.state.items()
        if key not in optional or key not in fitted.revealing
    }
    needed = [key for key in fitted.revealing if key not in optional]
    if model.takes_new_samples and not needed and len(state) < len(fitted.state):
        widths = fitted.preprocessor.across.widths(
            [fitted.schema.widths[v] for v in fitted.preprocessor.used]
        )
        try:
            with np.errstate(all="ignore"):
                codes = [
                    model.encode(state, v, np.ones((1, own), fitted.preprocessor.dtype))
                    for v, own in enumerate(widths)
                ]
                model.combine(state, codes, np.ones((1, len(codes)), bool))
        except KeyError as error:
            needed = [error.args[0]]
    if needed:
        raise ValueError(
            f"{type(model).__name__} keeps its training samples, or enough to rebuild them, in {needed[0]!r}. Whoever "
            f"gets the file would get those too. To allow that, save it with {allow}."
        )
    return attrs.evolve(fitted, state=state, examples=None, revealing=[])


def restored(model: Method, plain: dict[str, Any], file_format: int) -> Method:
    """Give an unfitted model the fit that a model file holds."""
    fitted = Fitted.from_plain(_migrated(plain, model.impute) if file_format == 1 else plain)
    if file_format < 3:  # these took rows of zeros for failed assays unasked
        model.set_params(zeros="missing")
    return model._adopt(fitted)


def _migrated(plain: dict[str, Any], impute: str | None) -> dict[str, Any]:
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

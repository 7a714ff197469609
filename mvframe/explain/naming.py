"""The names that a result's table passes on to its plot."""

import pandas as pd

from mvframe.estimator import Fit


def component_names(fit: Fit, count: int) -> list[str]:
    """As ``get_feature_names_out`` and the output files have them."""
    return [f"{fit.name.lower()}{column}" for column in range(count)]


def named_for_plots(table: pd.DataFrame, fit: Fit, n_components: int = 0) -> pd.DataFrame:
    """Note all the model's views, whose order gives their colours, and the name of each component's number."""
    table.attrs["views"] = list(fit.view_names)
    table.attrs["components"] = dict(enumerate(component_names(fit, n_components), start=1))
    return table

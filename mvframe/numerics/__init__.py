"""Numerical building blocks that any plugin may use."""

from mvframe.compute.arrays import (
    chunks,
    dense,
    fits_in_memory,
    reciprocal,
    rows_at_once,
    scale_rows,
    side_by_side,
    spans,
    squared_distances,
    squared_norms,
    unit_rows,
)
from mvframe.compute.threads import parallel_map
from mvframe.numerics.axes import column_signs, mean_row, principal_axes, top_eigenpairs
from mvframe.numerics.compiling import jit
from mvframe.numerics.groups import by_falling_size, group_links, indicators, leak, silhouette, smoothed
from mvframe.numerics.moments import Scatter, agreement, cross_moments, quadratic_form
from mvframe.numerics.neighbors import nearest, neighbor_matrix
from mvframe.numerics.products import inner_products, times
from mvframe.numerics.reliability import earned_voices
from mvframe.numerics.sampling import sample_rows
from mvframe.numerics.spectrum import sparse_top_eigenpairs
from mvframe.numerics.splits import Split, best_split, judge_split, plain_points, without_depth
from mvframe.numerics.survival import baseline_hazard, concordant_pairs, hazard_at, kaplan_meier, thirds

__all__ = [
    "Scatter",
    "Split",
    "agreement",
    "baseline_hazard",
    "best_split",
    "by_falling_size",
    "chunks",
    "column_signs",
    "concordant_pairs",
    "cross_moments",
    "dense",
    "earned_voices",
    "fits_in_memory",
    "group_links",
    "hazard_at",
    "indicators",
    "inner_products",
    "jit",
    "judge_split",
    "kaplan_meier",
    "leak",
    "mean_row",
    "nearest",
    "neighbor_matrix",
    "parallel_map",
    "plain_points",
    "principal_axes",
    "quadratic_form",
    "reciprocal",
    "rows_at_once",
    "sample_rows",
    "scale_rows",
    "side_by_side",
    "silhouette",
    "smoothed",
    "spans",
    "sparse_top_eigenpairs",
    "squared_distances",
    "squared_norms",
    "thirds",
    "times",
    "top_eigenpairs",
    "unit_rows",
    "without_depth",
]

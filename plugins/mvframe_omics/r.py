"""R's .rds and .rda files with matrices, data frames or lists of them. No R code is run."""

import re
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any, ClassVar

import attrs
import numpy as np
import pandas as pd
from scipy import sparse

from mvframe.plugin import Contents, Source, Table, mention
from mvframe_omics.matrices import checked
from mvframe_omics.mofa import is_long, widened
from mvframe_omics.r_objects import load_objects

_ABOUT_SAMPLES = re.compile(
    r"(.*[._])?(obs|samples|targets|design|(meta|pheno|clin|col|p|sample)[._]?(data|info|type|ical)?)",
    re.IGNORECASE,
)
_ABOUT_FEATURES = re.compile(
    r"(.*[._])?(var|annot(ation)?s?|(row|f|feature|gene)[._]?(data|info))", re.IGNORECASE
)
_MATRIX_CLASS = re.compile(r"[dln]g[CRTe]Matrix")  # of the package Matrix


@attrs.frozen
class R:
    """An R file. Each matrix or data frame is a view; factors and a frame named like ``metadata`` go to obs."""

    suffixes: ClassVar = (".rds", ".rda", ".rdata")

    def read(self, source: Source) -> Contents:
        objects = load_objects(source)
        if not source.is_for_views and all(isinstance(value, pd.Series) for value in objects.values()):
            return Contents(
                obs=pd.DataFrame(objects), labels=next(iter(objects)) if len(objects) == 1 else None
            )
        frames = {
            name: _unnumbered(value) for name, value in objects.items() if isinstance(value, pd.DataFrame)
        }
        if len(objects) == 1 and frames:
            (frame,) = frames.values()
            if is_long(frame.columns):
                return widened(frame, source)
            if not source.is_for_views:
                return Contents(obs=source.guess_obs(frame))
        about = [name for name in frames if _ABOUT_SAMPLES.fullmatch(name) and len(objects) > 1]
        views = [name for name, value in objects.items() if _is_table(value)]
        if not source.variables:
            views = [name for name in views if name not in about and not _is_annotation(name, objects)]
            if all(
                any(re.search(rf"(^|[._]){part}([._]|$)", name) for name in views)
                for part in ("train", "test")
            ):
                raise ValueError(
                    f"{source.path.name} holds a training and a test set. Name the views of one in "
                    f"{mention('variables')}: {', '.join(views)}."
                )
        if not views:
            raise ValueError(
                f"{source.path.name} holds no matrix or data frame of numbers, but {_classes(objects)}. "
                "In R, take the matrices out and save them: saveRDS(list(rna = counts, metadata = frame), file)."
            )
        tables = [_table(frames.get(name, objects[name]), name, source) for name in source.choose(views)]
        obs = _factors(objects, tables, source.labels)
        if about and (obs is None or source.labels not in obs):
            obs = source.guess_obs(frames[about[0]])
        used = [*views, *about[:1], *(() if obs is None else obs)]
        unused = ", ".join(repr(name) for name in objects if name not in used)
        notes = [f"{source.path.name}: left out {unused}."] if unused and not source.variables else []
        return Contents(tables=tables, obs=obs, notes=notes)


def _class_of(value: Any) -> str:
    return str(vars(value)["class"][0]) if isinstance(value, SimpleNamespace) else ""


def _classes(objects: Mapping[str, Any]) -> str:
    classes = dict.fromkeys(filter(None, map(_class_of, objects.values())))
    return f"an object of class {', '.join(classes)}" if classes else "only other things"


def _is_table(value: Any) -> bool:
    if isinstance(value, pd.DataFrame):
        return any(map(pd.api.types.is_numeric_dtype, value.dtypes))
    return bool(_MATRIX_CLASS.fullmatch(_class_of(value))) or getattr(value, "ndim", 0) == 2


def _is_annotation(name: str, objects: Mapping[str, Any]) -> bool:
    """Beside a matrix, edgeR and limma keep its annotation in a frame called genes."""
    is_frame = isinstance(objects[name], pd.DataFrame) and len(objects) > 1
    return is_frame and (bool(_ABOUT_FEATURES.fullmatch(name)) or (name == "genes" and "samples" in objects))


def _unnumbered(frame: pd.DataFrame) -> pd.DataFrame:
    """R numbers the rows of a frame that has no row names."""
    return frame.reset_index(drop=True) if isinstance(frame.index, pd.RangeIndex) else frame


def _table(value: Any, name: str, source: Source) -> Table:
    """R has no rule on which side the samples are, except that sparse counts have them in columns."""
    if isinstance(value, SimpleNamespace):
        rows, columns = value.Dimnames.values() if isinstance(value.Dimnames, dict) else value.Dimnames
        return Table(name=name, values=_from_slots(value), ids=rows, columns=columns, rows_are="features")
    if isinstance(value, np.ndarray):
        return Table(name=name, values=np.ma.filled(value.astype(np.float64), np.nan), rows_are="either")
    if not isinstance(value, pd.DataFrame):  # a matrix with names, which comes as an xarray
        rows, columns = (value.indexes.get(side) for side in value.dims)
        if rows is None or columns is None:
            return Table(name=name, values=value.to_numpy(), ids=rows, columns=columns, rows_are="either")
        value = pd.DataFrame(value.to_numpy(), list(rows), list(columns))
    table = source.guess_table(value, name=name)
    return attrs.evolve(table, rows_are=table.rows_are or "either")


def _from_slots(matrix: SimpleNamespace) -> Any:
    slots, layout, shape = vars(matrix), _class_of(matrix)[2], tuple(matrix.Dim)
    if layout == "e":
        return np.reshape(matrix.x, shape, order="F")
    indices = slots["j" if layout == "R" else "i"]
    data = np.ma.filled(slots.get("x", np.ones(len(indices))).astype(np.float64), np.nan)
    if layout == "T":
        return sparse.csr_array((data, (matrix.i, matrix.j)), shape)
    compressed = sparse.csr_array if layout == "R" else sparse.csc_array
    return checked(compressed((data, indices, matrix.p), shape))


def _factors(objects: Mapping[str, Any], tables: list[Table], labels: str | None) -> pd.DataFrame | None:
    """The factors, and the vector of labels if one is asked for, that are as long as a side of every view."""
    sides = set.intersection(*(set(table.values.shape) for table in tables))
    vectors = {
        name: value
        for name, value in objects.items()
        if isinstance(value, pd.Series)
        and len(value) in sides
        and (value.dtype == "category" or name == labels)
    }
    if len(lengths := set(map(len, vectors.values()))) != 1:
        return None
    # In R, a vector without names goes with the matrices beside it by position.
    orders = {_side(table, *lengths) for table in tables} - {None}
    ids = pd.Index(orders.pop()) if len(orders) == 1 else None
    unnamed = [name for name, vector in vectors.items() if isinstance(vector.index, pd.RangeIndex)]
    if ids is not None and ids.is_unique:
        vectors |= {name: vectors[name].set_axis(ids) for name in unnamed}
    elif len(unnamed) < len(vectors):
        vectors = {name: vector for name, vector in vectors.items() if name not in unnamed}
    return pd.DataFrame(vectors)


def _side(table: Table, length: int) -> tuple[str, ...] | None:
    """The names along the only side of this length."""
    names = table.ids if len(table) == length else table.columns
    return None if names is None or table.values.shape == (length, length) else tuple(names)

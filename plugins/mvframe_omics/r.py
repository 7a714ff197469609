"""R's .rds and .rda files: matrices, data frames, lists of them, and containers. No R code is run."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import attrs
import pandas as pd
from scipy import sparse

from mvframe.plugin import Contents, Source, Table, listing, mention
from mvframe_omics.inputs import is_long, widened
from mvframe_omics.r_objects import RObject, Study, load, study_of

_ABOUT_SAMPLES = re.compile(
    r"(.*[._])?(obs|samples|targets|design|(meta|pheno|clin|col|p|sample)[._]?(data|info|type|ical)?)",
    re.IGNORECASE,
)
_ABOUT_FEATURES = re.compile(
    r"(.*[._])?(var|annot(ation)?s?|(row|f|feature|gene)[._]?(data|info))", re.IGNORECASE
)


@attrs.frozen
class R:
    """An R file. Each matrix or data frame is a view; factors and a frame named like ``metadata`` go to obs."""

    suffixes: ClassVar = (".rds", ".rda", ".rdata")

    def read(self, source: Source) -> Contents:
        objects = _objects(source)
        if studies := [value for value in objects.values() if isinstance(value, Study)]:
            return _from_studies(studies, source)
        if not source.is_for_views and all(isinstance(value, pd.Series) for value in objects.values()):
            labels = next(iter(objects)) if len(objects) == 1 else None
            return Contents(obs=pd.DataFrame(objects), labels=labels)
        frames = {name: value for name, value in objects.items() if isinstance(value, pd.DataFrame)}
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
            if {"train", "test"} <= {word for name in views for word in re.split("[._]", name)}:
                raise ValueError(
                    f"{source.path.name} holds a training and a test set. Name the views of one in "
                    f"{mention('variables')}: {', '.join(views)}."
                )
        if not views:
            raise ValueError(
                f"{source.path.name} holds no matrix or data frame of numbers, but {_classes(objects)}. "
                "In R, take the matrices out and save them: saveRDS(list(rna = counts, metadata = frame), file)."
            )
        tables = [_table(objects[name], name, source) for name in source.choose(views)]
        obs = _factors(objects, tables, source.labels)
        if about and (obs is None or source.labels not in obs):
            obs = source.guess_obs(frames[about[0]])
        used = [*views, *about[:1], *(() if obs is None else obs)]
        unused = ", ".join(repr(name) for name in objects if name not in used)
        notes = [f"{source.path.name}: left out {unused}."] if unused and not source.variables else []
        return Contents(tables=tables, obs=obs, notes=notes)


def _objects(source: Source) -> dict[str, Any]:
    """Each object by name, with the members of lists named like train.rna. A vector is a Series."""
    root = load(source.path)
    if root.type == "LIST" and len(root.members) == 1 and _is_list(root.members[0][1]):
        root = root.members[0][1]  # a workspace of one list, whose name would only lengthen the others
    found = [(name or source.name, own) for name, own in _flattened(root, "")]
    names = pd.Index([name for name, _ in found])
    if names.has_duplicates:
        raise ValueError(
            f"{source.path.name} holds two objects named {names[names.duplicated()][0]!r}. Rename one."
        )
    return {name: _converted(own, name) for name, own in found}


def _is_list(value: RObject) -> bool:
    return value.type in ("VEC", "LIST") and "data.frame" not in value.classes


def _flattened(value: RObject, name: str) -> Iterator[tuple[str, RObject]]:
    if not _is_list(value):
        yield name, value
        return
    for position, (key, member) in enumerate(value.members):
        yield from _flattened(member, f"{name}{'.' * bool(name)}{key or f'view{position}'}")


def _converted(value: RObject, name: str) -> Any:
    for found in (study_of(value, name), value.frame(), value.matrix(name)):
        if found is not None and "table" not in value.classes:
            return found
    cells = None if "dim" in value.attributes else value.vector()
    return value if cells is None else pd.Series(cells, value["names"].texts or None)


def _from_studies(studies: list[Study], source: Source) -> Contents:
    if not source.is_for_views:
        return Contents(obs=studies[0].obs)
    tables = {name: table for study in studies for name, table in study.tables.items()}
    usual = [name for study in studies for name in study.usual]
    if not usual or len(set(usual)) < len(usual):
        raise ValueError(
            f"{source.path.name} has no matrix in memory, or several objects with the same assays. In R, merge the "
            "objects, and turn an assay on disk into a matrix with as.matrix()."
        )
    layers = {name.rpartition(":")[2]: table for name, table in tables.items()} if len(usual) == 1 else {}
    chosen = source.choose(tables | layers) if source.variables else usual
    obs = next((study.obs for study in studies if study.obs is not None), None)
    note = f"{source.path.name}: {mention('variables')} can name {listing(tables, 30)}."
    views = [attrs.evolve((tables | layers)[name], name=name) for name in chosen]
    return Contents(tables=views, obs=obs, notes=[] if source.variables else [note])


def _classes(objects: Mapping[str, Any]) -> str:
    classes = {name for own in objects.values() if isinstance(own, RObject) for name in own.classes[:1]}
    return f"an object of class {', '.join(sorted(classes))}" if classes else "only other things"


def _is_table(value: Any) -> bool:
    if isinstance(value, pd.DataFrame):
        return any(map(pd.api.types.is_numeric_dtype, value.dtypes))
    return isinstance(value, Table)


def _is_annotation(name: str, objects: Mapping[str, Any]) -> bool:
    """Beside a matrix, edgeR and limma keep its annotation in a frame called genes."""
    is_frame = isinstance(objects[name], pd.DataFrame) and len(objects) > 1
    return is_frame and (bool(_ABOUT_FEATURES.fullmatch(name)) or (name == "genes" and "samples" in objects))


def _table(value: Table | pd.DataFrame, name: str, source: Source) -> Table:
    """R has no rule on which side the samples are, except that sparse counts have them in columns."""
    if isinstance(value, pd.DataFrame):
        return source.guess_table(value, name=name)
    side = "features" if sparse.issparse(value.values) else source.guess_rows(value)
    return attrs.evolve(value, rows_are=side)


def _factors(objects: Mapping[str, Any], tables: list[Table], labels: str | None) -> pd.DataFrame | None:
    """The factors, and the vector of labels if one is asked for, that are as long as a side of every view."""
    sides = set.intersection(*(set(table.values.shape) for table in tables))
    vectors = {name: own for name, own in objects.items() if isinstance(own, pd.Series) and len(own) in sides}
    vectors = {name: own for name, own in vectors.items() if own.dtype == "category" or name == labels}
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

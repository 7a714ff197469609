"""The objects in an .rds or .rda file: plain ones, and the containers of Bioconductor and Seurat."""

import warnings
from functools import cached_property
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import pandas as pd
from scipy import sparse

from mvframe.plugin import Table, require_extra
from mvframe_omics.matrices import checked

_LATIN_1 = 4  # a flag of R's strings


def load(path: Path) -> "RObject":
    rdata = require_extra("rdata", "r")
    with warnings.catch_warnings(action="ignore"):  # about the file's suffix
        return RObject(rdata.parser.parse_file(path).object)


def _resolved(node: Any) -> Any:
    return node and (node.referenced_object or node)


def _decoded(cell: Any) -> str | None:
    encoding = "latin-1" if cell.info.gp & _LATIN_1 else "utf-8"
    return None if cell.value is None else cell.value.decode(encoding, "replace")


@attrs.frozen(slots=False, eq=False)
class RObject:
    """A node as rdata parsed it. Its own conversion fails on the whole file if it meets one unusual part."""

    node: Any = attrs.field(converter=_resolved)

    @property
    def type(self) -> str:
        return "NILVALUE" if self.node is None else self.node.info.type.name

    @cached_property
    def attributes(self) -> dict[str, "RObject"]:
        """The attributes, which for an S4 object are its slots."""
        return dict(RObject(self.node and self.node.attributes).members)

    def __getitem__(self, path: str) -> "RObject":
        """The slot or member at a path such as ``assays/data``, or NULL."""
        found = self
        for name in path.split("/"):
            found = found.attributes.get(name) or dict(found.members).get(name) or RObject(None)
        return found

    @property
    def classes(self) -> list[str]:
        return self.attributes["class"].texts if "class" in self.attributes else []

    @cached_property
    def members(self) -> list[tuple[str, "RObject"]]:
        """The parts of a list, a workspace or an environment, each with its name or ""."""
        if self.type == "VEC":
            names = self.attributes.get("names", RObject(None)).texts or [""] * len(self.node.value)
            return list(zip(names, map(RObject, self.node.value), strict=True))
        if self.type == "ENV":
            buckets = [own for _, own in RObject(self.node.value.hash_table).members]
            return [member for own in [RObject(self.node.value.frame), *buckets] for member in own.members]
        members, pair = [], self
        while pair.type == "LIST":
            tag = pair.node.tag and RObject(pair.node.tag).node.value.value.decode(errors="replace")
            members.append((tag or "", RObject(pair.node.value[0])))
            pair = RObject(pair.node.value[1])
        return members

    @property
    def texts(self) -> list[Any]:
        """A vector of strings, with None for NA. Anything else gives an empty list."""
        return list(map(_decoded, self.node.value)) if self.type == "STR" else []

    def vector(self) -> Any:
        """The values in the type that their class declares, or None if this is no plain vector."""
        if self.type not in ("LGL", "INT", "REAL"):
            return np.array(self.texts, object) if self.type == "STR" else None
        values = self.node.value
        if "factor" in self.classes:
            levels = np.array([None, *self["levels"].texts], object)
            return pd.Categorical(levels[np.ma.filled(values, 0)], [own for own in levels if own is not None])
        if "integer64" in self.classes:  # whole numbers in the bytes of doubles
            values = np.ma.masked_equal(np.asarray(values).view(np.int64), np.iinfo(np.int64).min)
        values = np.ma.filled(values.astype(float), np.nan) if np.ma.is_masked(values) else np.asarray(values)
        unit = "D" if "Date" in self.classes else "s" if "POSIXct" in self.classes else None
        return pd.to_datetime(values, unit=unit).to_numpy() if unit else values

    def frame(self) -> pd.DataFrame | None:
        """A data frame of R or of Bioconductor. A matrix in it, such as a Surv, gives a column for each of its own."""
        if not {"data.frame", "DFrame", "DataFrame"}.intersection(self.classes):
            return None
        columns = []
        for name, column in (self["listData"] if self.type == "S4" else self).members:
            if (table := column.matrix(name)) is not None:
                titles = table.columns or range(1, table.values.shape[1] + 1)
                for title, own in zip(titles, table.values.T, strict=True):
                    columns.append(pd.Series(own, name=f"{name}.{title}"))
            elif (values := column.vector()) is not None:
                columns.append(pd.Series(values, name=name))
        names = self["rownames" if self.type == "S4" else "row.names"].texts
        frame = pd.concat(columns, axis="columns") if columns else pd.DataFrame(index=range(len(names)))
        return frame.set_axis(names) if names else frame

    def matrix(self, name: str) -> Table | None:
        """A dense or sparse matrix as R holds it, with its row names as ids."""
        kind = "".join(self.classes[:1])
        if kind[1:2] == "g" and kind.endswith("Matrix") and "Dim" in self.attributes:
            values, names = self._from_slots(kind[2]), self["Dimnames"]
        elif self.type in ("LGL", "INT", "REAL") and np.size(shape := self["dim"].vector()) == 2:
            values, names = np.reshape(self.vector(), shape, order="F"), self["dimnames"]
        else:
            return None
        rows, columns = [side.texts or None for _, side in names.members] or (None, None)
        return Table(name=name, values=values, ids=rows, columns=columns)

    def _from_slots(self, layout: str) -> Any:
        shape, data = tuple(self["Dim"].vector()), self["x"].vector()
        if layout == "e":
            return np.reshape(data, shape, order="F")
        indices = self["j" if layout == "R" else "i"].vector()
        data = np.ones(len(indices)) if data is None else data.astype(float, copy=False)
        if layout == "T":
            return sparse.csr_array((data, (indices, self["j"].vector())), shape)
        compressed = sparse.csr_array if layout == "R" else sparse.csc_array
        return checked(compressed((data, indices, self["p"].vector()), shape))


@attrs.frozen(eq=False)
class Study:
    """What a container holds: every matrix with samples in rows, the names of the usual views, and the facts."""

    tables: dict[str, Table]
    usual: list[str]
    obs: pd.DataFrame | None


def study_of(container: RObject, name: str) -> Study | None:
    """Open a container. It is known by its slots, so that subclasses such as DESeqDataSet are too."""
    slots = container.attributes.keys()
    if {"ExperimentList", "sampleMap"} <= slots:
        return _multi_assay(container)
    if {"assays", "meta.data"} <= slots:
        return _seurat(container)
    if {"assays", "colData"} <= slots:
        return _summarized(container, name)
    if {"assayData", "phenoData"} <= slots:  # an ExpressionSet
        return _study(name, _turned(container["assayData"].members), container["phenoData/data"].frame())
    return None


def _turned(matrices: list[tuple[str, RObject]], samples: Any = None, features: Any = None) -> list[Table]:
    """In all of these containers the samples are the columns."""
    found = (matrix.matrix(name or f"assay{position}") for position, (name, matrix) in enumerate(matrices, 1))
    return [
        Table(name=own.name, values=own.values.T, ids=samples or own.columns, columns=features or own.ids)
        for own in found
        if own is not None and min(own.values.shape)
    ]


def _study(name: str, layers: list[Table], obs: pd.DataFrame | None) -> Study:
    """The view is the layer of counts, or else the first. All are offered, as NAME:LAYER."""
    if not layers:
        return Study({}, [], obs)
    first = next((own for own in layers if own.name in ("counts", "exprs")), layers[0])
    return Study({name: first} | {f"{name}:{own.name}": own for own in layers}, [name], obs)


def _together(parts: list[Study], obs: pd.DataFrame | None) -> Study:
    tables = {name: table for part in parts for name, table in part.tables.items()}
    return Study(tables, [name for part in parts for name in part.usual], obs)


def _summarized(experiment: RObject, name: str) -> Study:
    # Before Bioconductor 3.10, the assays were in an environment.
    places = ("assays/data/listData", "assays/.xData/data/listData", "assays/.xData/.->data/listData")
    assays = next(filter(None, (experiment[place].members for place in places)), [])
    places = ("NAMES", "rowRanges/partitioning/NAMES", "rowRanges/ranges/NAMES")
    features = next(filter(None, (experiment[place].texts for place in places)), None)
    samples, obs = experiment["colData/rownames"].texts, experiment["colData"].frame()
    others = experiment["int_colData/listData/altExps/listData"].members  # of a SingleCellExperiment
    parts = [_summarized(other["se"], title) for title, other in others]
    return _together([_study(name, _turned(assays, samples, features), obs), *parts], obs)


def _multi_assay(container: RObject) -> Study:
    """Each experiment names its columns in its own way, and the sample map says whose they are."""
    links = pd.DataFrame(container["sampleMap"].frame()).astype(object)
    parts = []
    for name, experiment in container["ExperimentList/listData"].members:
        part = study_of(experiment, name) or _study(name, _turned([(name, experiment)]), None)
        owners = links[links["assay"] == name].set_index("colname")["primary"]
        tables = {key: attrs.evolve(own, ids=owners.reindex(own.ids)) for key, own in part.tables.items()}
        parts.append(attrs.evolve(part, tables=tables))
    return _together(parts, container["colData"].frame())


def _seurat(container: RObject) -> Study:
    parts = []
    for name, assay in container["assays"].members:
        layers = _turned([(slot, assay[slot]) for slot in ("counts", "data")])
        for title, layer in assay["layers"].members:  # from Seurat 5
            cells, features = (_marked(assay[side], title) for side in ("cells", "features"))
            layers += _turned([(title, layer)], cells, features)
        if any(layer.name.startswith("counts.") for layer in layers):
            raise ValueError(
                f"the assay {name} is split into layers. In R, save the result of JoinLayers(object)"
            )
        part = _study(name, layers, None)
        is_derived = assay["assay.orig"].texts or name in ("SCT", "integrated")
        parts.append(attrs.evolve(part, usual=[]) if is_derived else part)
    return _together(parts, container["meta.data"].frame())


def _marked(marks: RObject, layer: str) -> list[str]:
    """The names that a table of marks gives to a layer."""
    if (table := marks.matrix(layer)) is None:
        return []
    return list(pd.Index(table.ids)[table.values[:, (table.columns or []).index(layer)]])

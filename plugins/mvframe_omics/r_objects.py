"""The objects in an .rds or .rda file, with the members of lists at any depth named like train.rna."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from mvframe.plugin import Source, require_extra

_DATA = ("LGL", "INT", "REAL", "STR", "VEC", "S4")  # not functions or environments, as in a saved workspace


def load_objects(source: Source) -> dict[str, Any]:
    """Return each object by name. A vector with names is a Series, and what is not data is None."""
    rdata = require_extra("rdata", "r")
    with warnings.catch_warnings(action="ignore"):  # about classes that it gives as their parts
        root = rdata.parser.parse_file(source.path).object
        members = _members(root)
        if members and len(members) == 1 and root.info.type.name == "LIST" and _members(members[0][1]):
            root = members[0][1]  # a workspace of one list, whose name would only lengthen the others
        objects = list(_flattened(root, ""))
    names = pd.Index([name or source.name for name, _ in objects])
    if names.has_duplicates:
        raise ValueError(
            f"{source.path.name} holds two objects named {names[names.duplicated()][0]!r}. Rename one."
        )
    return {name: value for name, (_, value) in zip(names, objects, strict=True)}


def _flattened(node: Any, name: str) -> Iterator[tuple[str, Any]]:
    if (members := _members(node)) is None:
        yield name, _value(node)
    for position, (key, member) in enumerate(members or ()):
        yield from _flattened(member, f"{name}{'.' * bool(name)}{key or f'view{position}'}")


def _members(node: Any) -> list[tuple[str, Any]] | None:
    """The named parts of a list, of a workspace or of an object's attributes. None for anything else."""
    if node.info.type.name == "VEC" and "data.frame" not in _attribute(node, "class"):
        return list(zip(_attribute(node, "names") or [""] * len(node.value), node.value, strict=True))
    members = []
    while node.info.type.name == "LIST":
        members.append(("" if node.tag is None else str(_converted(node.tag)), node.value[0]))
        node = node.value[1]
    return members or None


def _attribute(node: Any, name: str) -> list[str]:
    attributes = dict((node.attributes and _members(node.attributes)) or ())
    return list(map(str, _converted(attributes[name]))) if name in attributes else []


def _value(node: Any) -> Any:
    if node.info.type.name not in _DATA or "table" in _attribute(node, "class"):
        return None
    value = _converted(node)
    if getattr(value, "ndim", 0) == 1:
        cells = value if isinstance(value, pd.Categorical) else np.ma.masked_array(value).tolist()
        return pd.Series(cells, _attribute(node, "names") or None)
    return value


def _converted(node: Any) -> Any:
    conversion = require_extra("rdata", "r").conversion
    classes = {
        **conversion.DEFAULT_CLASS_MAP,
        "Date": lambda days, _: pd.to_datetime(days, unit="D").to_numpy(),
    }
    return conversion.convert(node, classes, default_encoding="utf-8")

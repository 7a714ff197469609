"""Model files: a zip of ``model.json`` and ``.npy`` members, with no pickle and no import paths."""

import json
import math
import zipfile
from collections.abc import Mapping
from os import PathLike
from typing import Any

import attrs
import numpy as np
import pandas as pd
from scipy import sparse

from mvframe import __version__
from mvframe.compute.arrays import Array
from mvframe.estimator import Method
from mvframe.estimator.fit import Fit
from mvframe.estimator.saving import restored, without_samples
from mvframe.io.atomic import verify_members, written_whole
from mvframe.parts.options import AbsentPart, options_of
from mvframe.parts.registry import registry

FORMAT = 3
MAX_BYTES, _MAX_JSON_BYTES = 4 * 2**30, 256 * 2**20  # so that a small file cannot unpack to fill the memory


def save(model: Method, path: str | PathLike[str], *, include_samples: bool = False) -> None:
    """Write a fitted model of any registered method to one file, whole or not at all.

    By default the file holds nothing from which a training sample could be rebuilt: such results as ``embedding_``
    are left out, and a model that cannot do without its samples is refused. ``include_samples=True`` keeps all.
    """
    entry = registry().entry_of(model)
    if entry is None or entry.kind != "method":
        raise TypeError(f"{type(model).__name__} is not a registered mvframe method. See mvframe.register.")
    fitted = Fit.of(model).fitted if include_samples else without_samples(Fit.of(model).model)
    options = model.get_params(deep=False)
    if isinstance(options["random_state"], np.random.RandomState | np.random.Generator):
        options["random_state"] = None  # it has moved on, and could not repeat the fit
    if not isinstance(options["groups"], str):
        options["groups"] = None  # a value for each sample names them
    with written_whole(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        writer = _Writer(archive)
        document = {
            "format": FORMAT,
            "written_by": f"mvframe {__version__}",
            "method": entry.id,
            "options": writer.pack(options, needed=False),
            "fitted": writer.pack(fitted.as_plain(), needed=True),
        }
        archive.writestr(zipfile.ZipInfo("model.json"), json.dumps(document), zipfile.ZIP_DEFLATED)


def load(path: str | PathLike[str], *, max_bytes: int = MAX_BYTES) -> Method:
    """Read a model that `save` wrote. A file that would unpack to over ``max_bytes`` (4 GiB) is refused."""
    try:
        with zipfile.ZipFile(path) as archive:
            _check_size(archive, max_bytes)
            verify_members(path)
            document = json.loads(archive.read("model.json"))
            if document["format"] > FORMAT:
                raise _Refusal(
                    f"it has format {document['format']}, and this release reads up to {FORMAT}. Upgrade mvframe"
                )
            reader = _Reader(archive)
            model = _installed("method", document["method"])().set_params(
                **reader.unpack(document["options"], False)
            )
            return restored(model, reader.unpack(document["fitted"], True), document["format"])
    except _Refusal as refusal:
        raise ValueError(f"Cannot load {path}: {refusal}.") from None
    except (FileNotFoundError, IsADirectoryError, PermissionError):
        raise
    except Exception as error:  # wrong bytes can fail in any way
        raise ValueError(
            f"Cannot load {path}: it is truncated, damaged or not an mvframe model ({error})."
        ) from error


class _Refusal(Exception):
    """The file is sound, but cannot be opened here."""


def _check_size(archive: zipfile.ZipFile, max_bytes: int) -> None:
    if (size := sum(member.file_size for member in archive.infolist())) > max_bytes:
        raise _Refusal(f"it would unpack to {size:,} bytes, past the limit of {max_bytes:,} (max_bytes)")
    if archive.getinfo("model.json").file_size > _MAX_JSON_BYTES:
        raise _Refusal(f"its model.json would unpack past the limit of {_MAX_JSON_BYTES:,} bytes")


def _installed(kind: str, part_id: str) -> type:
    try:
        return registry().find(kind, part_id)
    except ValueError as error:
        provider = part_id.rpartition(".")[0]
        advice = "Call mvframe.register for it" if provider == "local" else f"Install the plugin {provider!r}"
        raise _Refusal(f"it needs the {kind} {part_id!r}. {advice}. {str(error).rstrip('.')}") from None


@attrs.define
class _Writer:
    """Every JSON object is ``{tag: content}``, so users' keys can never be mistaken for ours."""

    archive: zipfile.ZipFile

    def pack(self, value: Any, needed: bool) -> Any:
        """``needed`` marks what applying the model takes; the options only record how it was fitted."""
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, list | range | pd.Index):
            return [self.pack(item, needed) for item in value]
        if isinstance(value, tuple):
            return {"tuple": self.pack(list(value), needed)}
        if isinstance(value, Mapping):
            return {"dict": [self.pack([key, item], needed) for key, item in value.items()]}
        if sparse.issparse(value):
            csr = sparse.csr_array(value)
            return {"csr": self.pack([csr.data, csr.indices, csr.indptr, csr.shape], needed)}
        if isinstance(value, np.ndarray):
            return (
                {"objects": self.pack(value.tolist(), needed)}
                if value.dtype == object
                else self._store(value)
            )
        return {"part": self.pack(self._describe(value, needed), needed)}

    def _store(self, array: Array) -> dict[str, str]:
        name = f"{len(self.archive.infolist())}.npy"
        with self.archive.open(name, "w", force_zip64=True) as member:
            np.lib.format.write_array(member, array, allow_pickle=False)
        return {"array": name}

    def _describe(self, part: Any, needed: bool) -> list[Any]:
        if entry := registry().entry_of(part):
            return [entry.kind, entry.id, options_of(part)]
        if isinstance(part, AbsentPart):
            return [None, part.id, part.options]
        if needed:
            raise TypeError(
                f"A model file cannot hold a {type(part).__name__}: it holds arrays, sparse arrays, JSON values "
                "and registered parts. If this is a part, give it a name with mvframe.register."
            )
        return [None, type(part).__name__, options_of(part)]


@attrs.define
class _Reader:
    archive: zipfile.ZipFile
    _read: set[str] = attrs.Factory(set)

    def unpack(self, value: Any, needed: bool) -> Any:
        if isinstance(value, list):
            return [self.unpack(item, needed) for item in value]
        if not isinstance(value, dict):
            return value
        ((tag, packed),) = value.items()
        content = self.unpack(packed, needed)
        match tag:
            case "array":
                return self._array(content)
            case "csr":
                matrix = sparse.csr_array(tuple(content[:3]), content[3])
                matrix.check_format()
                return matrix
            case "objects":
                return np.array(content, object)
            case "part":
                kind, part_id, options = content
                if needed or registry().matches(kind, part_id):
                    return _installed(kind, part_id)(**options)
                return AbsentPart(part_id, options)
        return {"dict": dict, "tuple": tuple}[tag](content)

    def _array(self, name: str) -> Array:
        # NumPy allocates what the header claims, so the header must agree with the size that was checked.
        with self.archive.open(name) as member:
            is_version_1 = np.lib.format.read_magic(member) == (1, 0)
            read_header = (
                np.lib.format.read_array_header_1_0 if is_version_1 else np.lib.format.read_array_header_2_0
            )
            shape, _, dtype = read_header(member)
            if name in self._read or math.prod(shape) * dtype.itemsize > self.archive.getinfo(name).file_size:
                raise ValueError(f"{name} claims more data than it holds")
            self._read.add(name)
            member.seek(0)
            return np.lib.format.read_array(member, allow_pickle=False)

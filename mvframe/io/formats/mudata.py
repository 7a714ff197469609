"""MuData files."""

import warnings
from typing import ClassVar

import attrs

from mvframe.io.extras import require_extra
from mvframe.io.records import Contents, Table
from mvframe.io.source import Source


@attrs.frozen
class MuData:
    """A MuData file, with a view for each modality."""

    suffixes: ClassVar = (".h5mu",)

    def read(self, source: Source) -> Contents:
        mudata = require_extra("mudata", "mudata")
        # Its warnings are about its own future, and about which program wrote the file.
        with warnings.catch_warnings(action="ignore"):
            data = mudata.read_h5mu(source.path)
        tables, notes = [], []
        for name in source.choose(data.mod):
            modality = data.mod[name]
            if modality.X is None:
                notes.append(f"{source.path.name}: left out {name!r}, which has no X.")
            else:
                ids, columns = modality.obs_names, modality.var_names
                tables.append(Table(name=name, values=modality.X, ids=ids, columns=columns))
        obs = data.obs
        for modality in data.mod.values():
            obs = obs.combine_first(modality.obs).reindex(obs.index)
        return Contents(tables=tables, obs=obs, notes=notes)

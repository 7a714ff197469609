import json
from typing import ClassVar

import pandas as pd

from mvframe.plugin import Contents, Source, Table


class Records:
    """JSON Lines with one sample a line: {"id": ..., "values": {feature: number}, "facts": {...}}."""

    suffixes: ClassVar = (".jsonl",)

    def read(self, source: Source, /) -> Contents:
        samples = [json.loads(line) for line in source.lines() if line.strip()]
        ids = pd.Index([sample["id"] for sample in samples])
        values = pd.DataFrame([sample["values"] for sample in samples])
        table = Table(name=source.name, values=values.to_numpy(float), ids=ids, columns=list(values))
        facts = pd.DataFrame([sample.get("facts", {}) for sample in samples], ids)
        return Contents(tables=[table], obs=facts)

"""The classical multi-view embeddings that KMSA's paper compares with."""

from collections.abc import Mapping

import mvframe


@mvframe.hookimpl
def mvframe_parts() -> Mapping[str, Mapping[str, str]]:
    return {"method": {}}

"""The one hook through which every part, ours included, reaches the registry."""

from collections.abc import Mapping

import pluggy

hookspec = pluggy.HookspecMarker("mvframe")
hookimpl = pluggy.HookimplMarker("mvframe")

Parts = Mapping[str, Mapping[str, type | str]]


@hookspec
def mvframe_parts() -> Parts:  # type: ignore[empty-body]
    """Return ``{kind: {name: part}}``, where a part is a class or, to import it late, ``"module:Class"``.

    Under the key ``"kind"``, a plugin declares kinds of its own, each with its runtime-checkable protocol.
    """

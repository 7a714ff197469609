"""``mvframe describe``."""

from __future__ import annotations

import inspect
from typing import TYPE_CHECKING

import click

from mvframe.cli.console import aligned

if TYPE_CHECKING:
    from mvframe.estimator import Method
    from mvframe.parts.registry import Entry


@click.command()
@click.argument("name")
def describe(name: str) -> None:
    """Show the options of a method or a part.

    NAME is a name such as kmsa or lpp, or an id such as kmsa.none. `mvframe plugins` lists them.
    """
    from mvframe.parts.registry import registry

    known = registry()
    entries = [
        entry
        for kind in known.kinds
        if kind not in ("task", "command")
        for entry in known.matches(kind, name)
    ]
    if not entries:
        names = ", ".join(sorted({entry.name for entry in known.entries if entry.kind in known.kinds}))
        failed = f" These plugins failed to load: {', '.join(known.failures)}." if known.failures else ""
        raise ValueError(f"There is no method or part {name!r}. Choose from: {names}.{failed}")
    click.echo("\n\n\n".join(map(_page, entries)))


def _page(entry: Entry) -> str:
    from mvframe.estimator import Method
    from mvframe.parts.slots import options_of

    part = entry.load()
    sections = [
        f"{entry.name}: a {entry.kind} from the plugin {entry.provider!r}",
        inspect.getdoc(part) or "",
    ]
    if issubclass(part, Method):
        shared = "\n".join(filter(None, map(_parameters, part.__mro__[1 : part.__mro__.index(Method) + 1])))
        sections.append(f"Parameters shared with other methods\n{'-' * 36}\n{shared}")
        rows = _method_options(part())
    else:
        rows = [(f"{entry.kind}__{key}={value!r}", "") for key, value in options_of(part()).items()]
    options = (
        f"Options for --set, with their defaults:\n{aligned(rows, '  ')}" if rows else "It has no options."
    )
    return "\n\n".join(filter(None, [*sections, options]))


def _parameters(base: type) -> str:
    return inspect.cleandoc(base.__doc__ or "").partition("Parameters\n----------\n")[2].partition("\n\n")[0]


def _method_options(model: Method) -> list[tuple[str, str]]:
    """Each option with its default, and the installed parts that a slot can take."""
    from mvframe.parts.registry import registry
    from mvframe.parts.slots import slots_of

    choices = {
        name: sorted({entry.name for entry, part in registry().loadable(slot.kind) if slot.fits(part)})
        for name, slot in slots_of(type(model)).items()
    }
    return [
        (f"{key}={value!r}", f"one of: {', '.join(choices[key])}" if key in choices else "")
        for key, value in sorted(model.get_params().items())
    ]

"""``mvframe plugins``."""

from __future__ import annotations

import inspect
import textwrap
from typing import TYPE_CHECKING

import click

from mvframe.cli.console import aligned, one_line

if TYPE_CHECKING:
    from mvframe.parts.registry import Registry


@click.command()
def plugins() -> None:
    """List the installed parts, and any that failed to load."""
    from mvframe.parts.registry import registry

    known = registry()
    rows = [("KIND", "NAME", "PROVIDER", "SUMMARY")]
    problems = [f"The plugin {provider!r} failed to load: {why}" for provider, why in known.failures.items()]
    by_name = sorted(known.entries, key=lambda entry: entry.name)
    for entry in (entry for kind in known.kinds for entry in by_name if entry.kind == kind):
        try:
            summary = (inspect.getdoc(entry.load()) or "").partition("\n")[0]
        except ValueError as error:
            summary = "FAILED TO LOAD"
            problems.append(str(error))
        rows.append(
            (entry.kind, entry.name, entry.provider, textwrap.shorten(summary, 64, placeholder=" ..."))
        )
    click.echo(aligned(rows))
    if problems := problems + _clashes(known):
        click.echo("\n".join(["", *map(one_line, problems)]))


def _clashes(known: Registry) -> list[str]:
    """Namesakes clash only where one slot could take several of them."""
    from mvframe.estimator import Method
    from mvframe.parts.registry import ClashError
    from mvframe.parts.slots import slots_of

    methods = [method for _, method in known.loadable("method") if issubclass(method, Method)]
    uses = [(slot.kind, slot.fits) for method in methods for slot in slots_of(method).values()]
    clashes = set()
    for kind, fits in [("method", lambda part: True), *uses]:
        for entry, part in known.loadable(kind):
            try:
                if fits(part):
                    known.find(kind, entry.name, fits)
            except ClashError as clash:
                clashes.add(str(clash))
    return sorted(clashes)

"""``mvframe plugins`` and ``mvframe describe``: what is installed."""

from __future__ import annotations

import hashlib
import inspect
import json
import sys
import textwrap
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mvframe.cli.console import aligned, one_line
from mvframe.cli.outputs import cache_folder
from mvframe.parts.registry import ClashError, Entry, Registry, registry

if TYPE_CHECKING:
    from mvframe.estimator import Method


@click.command()
@click.argument("name")
def describe(name: str) -> None:
    """Show the options of a method or a part.

    NAME is a name such as kmsa or lpp, or an id such as kmsa.none. `mvframe plugins` lists them.
    """

    known = registry()
    entries = [entry for kind in known.kinds for entry in known.matches(kind, name)]
    if not entries:
        names = ", ".join(sorted({entry.name for entry in known.entries if entry.kind in known.kinds}))
        failed = f" These plugins failed to load: {', '.join(known.failures)}." if known.failures else ""
        raise ValueError(f"There is no method or part {name!r}. Choose from: {names}.{failed}")
    click.echo(_remembered(name, lambda: "\n\n\n".join(map(_page, entries))))


@click.command()
def plugins() -> None:
    """List the installed parts, and any that failed to load."""
    click.echo(_remembered("", _listing))


def _remembered(name: str, make: Callable[[], str]) -> str:
    """The text as it was last made, unless a module that it took has changed. Importing a method takes seconds."""
    known = registry()
    key = hashlib.sha256(repr((name, sys.prefix, sys.path[1:], known)).encode()).hexdigest()
    file = cache_folder() / "pages" / key
    with suppress(OSError, ValueError):
        text, stamps = json.loads(file.read_bytes())
        if all(Path(path).stat().st_mtime_ns == stamp for path, stamp in stamps.items()):
            return text
    text = make()
    with suppress(OSError):
        packages = {
            "mvframe",
            *(str(entry.target).replace(":", ".").partition(".")[0] for entry in known.entries),
        }
        modules = [own for key, own in list(sys.modules.items()) if key.partition(".")[0] in packages]
        stamps = {own.__file__: Path(own.__file__).stat().st_mtime_ns for own in modules if own.__file__}
        if "failed to load" not in text and all(isinstance(entry.target, str) for entry in known.entries):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(json.dumps([text, stamps]), encoding="utf-8")
    return text


def _listing() -> str:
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
    return "\n".join([aligned(rows), "", *map(one_line, problems + _clashes(known))]).rstrip()


def _clashes(known: Registry) -> list[str]:
    """Namesakes clash only where one slot could take several of them."""
    from mvframe.estimator import Method
    from mvframe.parts.options import slots_of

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


def _page(entry: Entry) -> str:
    from mvframe.estimator import Method
    from mvframe.parts.options import options_of

    part = entry.load()
    sections = [
        f"{entry.name}: a {entry.kind} from the plugin {entry.provider!r}",
        inspect.getdoc(part) or "",
    ]
    if entry.kind in ("task", "command"):
        return f"{sections[0]}\n\n{sections[1]}\n\nIts options are flags: see `mvframe {entry.name} --help`."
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
    from mvframe.parts.options import slots_of

    choices = {
        name: sorted({entry.name for entry, part in registry().loadable(slot.kind) if slot.fits(part)})
        for name, slot in slots_of(type(model)).items()
    }
    return [
        (f"{key}={value!r}", f"one of: {', '.join(choices[key])}" if key in choices else "")
        for key, value in sorted(model.get_params().items())
    ]

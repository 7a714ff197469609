"""Discovery of plugins, and the way from a name to a part."""

import pkgutil
import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from importlib import metadata
from typing import Any

import attrs
import pluggy

from mvframe.parts import hooks

_KIND = "kind"  # plugins declare a kind of part as they do a part: by a name, with its interface


class ClashError(ValueError):
    """Several plugins give a part the same name."""


@attrs.frozen
class Entry:
    kind: str
    provider: str
    name: str
    target: type | str

    @property
    def id(self) -> str:
        return f"{self.provider}.{self.name}"

    def load(self) -> type:
        if not isinstance(self.target, str):
            return self.target
        try:
            return pkgutil.resolve_name(self.target)
        except (Exception, SystemExit) as error:
            raise ValueError(f"The {self.kind} {self.id!r} failed to load: {_reason(error)}") from error


@attrs.define
class Registry:
    entries: list[Entry] = attrs.Factory(list)
    failures: dict[str, str] = attrs.Factory(dict)

    @property
    def kinds(self) -> list[str]:
        return list(dict.fromkeys(entry.name for entry in self.entries if entry.kind == _KIND))

    def interface(self, kind: str) -> Any:
        """The protocol, or the union of protocols, that parts of this kind follow."""
        return self.find(_KIND, self.known_kind(kind))

    def known_kind(self, kind: str, also: Collection[str] = ()) -> str:
        if kind not in (_KIND, *self.kinds, *also):
            raise ValueError(f"Unknown kind of part {kind!r}. Choose from: {', '.join(self.kinds)}.")
        return kind

    def add_plugins(self, points: Iterable[metadata.EntryPoint]) -> None:
        """Each plugin loads on its own: pluggy's stock loader stops at the first that is broken."""
        offers: list[tuple[str, list[Entry]]] = []
        for point in points:
            with self._noting_failure(point.name):
                offers.append((point.name, _entries_of(point)))
        # A part may be of a kind that a later plugin declares.
        declared = {entry.name for _, entries in offers for entry in entries if entry.kind == _KIND}
        for provider, entries in offers:
            with self._noting_failure(provider):
                for entry in entries:
                    self.known_kind(entry.kind, also=declared)
                    self._require_free(entry)
                self.entries += entries

    def _require_free(self, new: Entry) -> None:
        if new.kind == _KIND and (owners := self.matches(_KIND, new.name)):
            raise ValueError(f"the plugin {owners[0].provider!r} already declares the kind {new.name!r}")
        if self.matches(new.kind, new.id):
            raise ValueError(f"another plugin with this entry-point name already has {new.id}")

    @contextmanager
    def _noting_failure(self, provider: str) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            self.failures[provider] = _reason(error)

    def matches(self, kind: str, name: str) -> list[Entry]:
        return [entry for entry in self.entries if entry.kind == kind and name in (entry.name, entry.id)]

    def loadable(self, kind: str) -> Iterator[tuple[Entry, type]]:
        for entry in self.entries:
            if entry.kind == kind and (part := _load_or_none(entry)):
                yield entry, part

    def find(self, kind: str, name: str, fits: Callable[[type], bool] = lambda part: True) -> type:
        """Find a part by id or bare name. Among namesakes, only those that fit the slot count."""
        matches = self.matches(kind, name)
        if not matches:
            failed = "".join(
                f" The plugin {who!r} failed to load: {why}." for who, why in self.failures.items()
            )
            raise ValueError(f"Unknown {kind} {name!r}. Choose from: {', '.join(available(kind))}.{failed}")
        if len(matches) > 1:
            matches = [e for e in matches if (part := _load_or_none(e)) and fits(part)] or matches
        if len(matches) > 1:
            ids = ", ".join(entry.id for entry in matches)
            raise ClashError(f"Several plugins have a {kind} named {name!r}. Ask for one by its id: {ids}.")
        return matches[0].load()

    def entry_of(self, part: object) -> Entry | None:
        """The entry that registers the class of ``part``."""
        wanted = type(part)
        # Compare names first, so that no other plugin has to be imported.
        for entry in self.entries:
            named_alike = isinstance(entry.target, str) and entry.target.endswith(f":{wanted.__qualname__}")
            if entry.target is wanted or (named_alike and _load_or_none(entry) is wanted):
                return entry
        return None


_lock = threading.RLock()
_registry: Registry | None = None


def registry() -> Registry:
    """The process's registry, filled from the ``mvframe`` entry points on first use."""
    global _registry
    with _lock:
        if _registry is None:
            _registry = Registry()
            points = metadata.entry_points(group="mvframe")
            # Ours go first, so that a plugin which reuses one of our ids fails alone.
            _registry.add_plugins(sorted(points, key=_loading_order))
        return _registry


def available(kind: str = "method") -> list[str]:
    """List the names of the installed parts of one kind.

    ``available("kind")`` lists the kinds, such as method, scaler, reader, kernel, graph and partitioner.
    """
    registry().known_kind(kind)
    return sorted({entry.name for entry in registry().entries if entry.kind == kind})


def register(kind: str, name: str, part: type) -> None:
    """Make a class available by name in this process, with no packaging.

    Its id is ``local.<name>``. Registering a name again replaces it, so a notebook cell can be rerun.
    """
    if not isinstance(part, type):
        raise TypeError(f"register takes the part's class, not {part!r}.")
    with _lock:
        known = registry()
        new = Entry(known.known_kind(kind), "local", name, part)
        known.entries = [*(e for e in known.entries if (e.kind, e.id) != (kind, new.id)), new]


def name_of(part: object) -> str:
    """The name by which users ask for a part."""
    entry = registry().entry_of(part)
    return entry.name if entry else type(part).__name__


def label(part: object) -> str:
    """How messages name a part."""
    entry = registry().entry_of(part)
    return repr(entry.id) if entry else type(part).__name__


def _loading_order(point: metadata.EntryPoint) -> tuple[bool, bool]:
    return point.dist is None or point.dist.name != "mvframe", point.name != "core"


def _entries_of(point: metadata.EntryPoint) -> list[Entry]:
    manager = pluggy.PluginManager("mvframe")
    manager.add_hookspecs(hooks)
    manager.register(point.load())
    manager.check_pending()
    answers = manager.hook.mvframe_parts()
    if not answers:
        raise TypeError("it has no function mvframe_parts marked with @mvframe.hookimpl")
    return [
        Entry(kind, point.name, name, target)
        for kind, parts in answers[0].items()
        for name, target in parts.items()
    ]


def _load_or_none(entry: Entry) -> type | None:
    try:
        return entry.load()
    except ValueError:
        return None


def _reason(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"

"""Which of a model's views each new table is, where its name does not say: as with files."""

import re
from collections.abc import Callable, Sequence

import attrs

from mvframe.parts.spelling import mention
from mvframe.views.categories import sources
from mvframe.views.schema import Schema


@attrs.frozen
class Outline:
    """What is known of a view without its values."""

    name: str
    width: int
    columns: frozenset[str] | None
    ids: frozenset[str] = frozenset()  # of the features

    def can_be(self, other: "Outline") -> bool:
        return self.columns == other.columns if self.columns and other.columns else self.width == other.width

    def overlaps(self, other: "Outline") -> bool:
        """Whether the two share over half of the shorter list of columns."""
        if not (self.columns and other.columns):
            return False
        ours, theirs = (
            {name.casefold() for name in own} for own in (self.columns | self.ids, other.columns | other.ids)
        )
        return len(ours & theirs) > min(len(self.columns), len(other.columns)) / 2

    def __str__(self) -> str:
        return f"{self.name!r} ({self.width} features)"


def outlines(schema: Schema) -> list[Outline]:
    """Categories go by their column's name, since new data seldom has all their values."""
    headers = []
    for header, categories in zip(schema.columns, schema.categories, strict=True):
        names = frozenset(header or ()).difference(sources(categories)).union(categories)
        headers.append(names or None)
    ids = [frozenset(schema.feature_ids.get(name, {}).values()) for name in schema.names]
    return list(map(Outline, schema.names, schema.widths, headers, ids))


def recognise(given: Sequence[Outline], known: Sequence[Outline]) -> dict[Outline, tuple[Outline, str]]:
    """Give each new view a known one and the reason. The surer rules go first, and only clear cases count."""
    rules: dict[str, Callable[[Outline, Outline], bool]] = {
        "name": lambda new, view: new.name == view.name,
        "column names": lambda new, view: new.columns is not None and new.columns == view.columns,
        "a similar name": lambda new, view: view is _most_alike(new, known),
        "width": Outline.can_be,
        "most column names": Outline.overlaps,
    }
    matches: dict[Outline, tuple[Outline, str]] = {}
    left, free = list(given), list(known)
    for reason, rule in rules.items():
        pairs = [(new, view) for new in left for view in free if rule(new, view)]
        for new, view in pairs:
            if sum(one is new or other is view for one, other in pairs) == 1:
                matches[new] = view, reason
                left.remove(new)
                free.remove(view)

    in_order = all(given.index(new) == known.index(view) for new, (view, _) in matches.items())
    if len(given) == len(known) and in_order and all(map(Outline.can_be, left, free)):
        matches |= {new: (view, "position") for new, view in zip(left, free, strict=True)}
    elif left:
        raise ValueError(_why_unmatched(left[0], free, known))
    return {new: matches[new] for new in given}


def _why_unmatched(new: Outline, free: list[Outline], known: Sequence[Outline]) -> str:
    if candidates := [view for view in free if new.can_be(view)]:
        return (
            f"Cannot tell which file holds which view: {new} fits the model's {', '.join(map(str, candidates))}. "
            f"Say which is which as NAME=PATH, such as {candidates[0].name}=FILE."
        )
    return (
        f"{new} has the columns of no view that the model still lacks. Its views are {', '.join(map(str, known))}. "
        f"Give NAME=PATH to see what differs, or choose the views in a file with {mention('variables')}."
    )


def _most_alike(new: Outline, known: Sequence[Outline]) -> Outline | None:
    """The one view whose name is most like this one's: rna for rna_new or new_rna, and 1_train for 1_test."""

    def words(name: str) -> set[str]:
        return set(re.findall(r"[^\W_]+", name.lower()))

    def likeness(view: Outline) -> tuple[bool, int]:
        shared = words(view.name) & words(new.name)
        return shared == words(view.name) or new.name.lower().startswith(view.name.lower()), len(shared)

    best = max(map(likeness, known))
    closest = [view for view in known if likeness(view) == best]
    return closest[0] if any(best) and len(closest) == 1 else None

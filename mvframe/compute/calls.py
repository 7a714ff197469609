"""A block that is yet to be computed, here or as a Dask task."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import attrs


@attrs.frozen(eq=False)
class Call:
    """``fn(*inputs)``, where an input is a value or another call."""

    fn: Callable[..., Any]
    inputs: tuple[Any, ...] = ()


def evaluate(block: Any, done: dict[int, Any]) -> Any:
    """A block's value. ``done`` holds results by the id of their call, so that a shared input runs once."""
    if not isinstance(block, Call):
        return block
    if id(block) not in done:
        done[id(block)] = block.fn(*(evaluate(source, done) for source in block.inputs))
    return done[id(block)]


def as_dask_task(block: Any, shared_nodes: dict[int, Any]) -> Any:
    """A block's whole chain of calls as one Dask task, since the scheduler's time goes by the task.

    Its Dask inputs and its functions are nodes of their own, so that what a function holds travels once. The
    chain is copied with a placeholder for each of those, and the task fills them in.
    """
    from dask.delayed import delayed

    nodes: list[Any] = []
    placeholders: list[Call] = []
    copies: dict[int, Call] = {}

    def copied(item: Any) -> Any:
        key = id(item)
        if key in copies:
            return copies[key]
        if isinstance(item, Call):
            copies[key] = Call(_apply, tuple(copied(own) for own in (item.fn, *item.inputs)))
        elif callable(item):  # as Dask's delayed values are, too
            if key not in shared_nodes:
                shared_nodes[key] = delayed(item, traverse=False)
            copies[key] = Call(_apply)
            nodes.append(shared_nodes[key])
            placeholders.append(copies[key])
        return copies.get(key, item)

    chain = copied(block)
    return delayed(partial(_evaluate_with, chain, placeholders))(*nodes)


def _evaluate_with(chain: Any, placeholders: Sequence[Call], *values: Any) -> Any:
    return evaluate(chain, {id(call): value for call, value in zip(placeholders, values, strict=True)})


def _apply(fn: Callable[..., Any], *inputs: Any) -> Any:
    return fn(*inputs)

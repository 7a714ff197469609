"""What the installed mvframe promises, as lines.

To record a release: python tests/surface.py > tests/released/COMMIT.txt
"""

import inspect
import pkgutil

import attrs

import mvframe
from mvframe.cli import main

MODULES = ["", ".evaluation", ".explain", ".numerics", ".plots", ".plugin", ".report", ".testing"]
CLASSES = [
    "mvframe.estimator:Method",
    "mvframe.io.reading:Dataset",
    "mvframe_kmsa.estimator:KMSA",
    "mvframe_kmsa.problem:SubspaceProblem",
    "mvframe_slesl.estimator:SLESL",
    "mvframe_slesl.problem:SelfExpressionProblem",
]
SLOTS = {"kernel": "kmsa", "graph": "kmsa", "weighting": "kmsa", "pace": "slesl"}


def parameters(path, function):
    """A line for each way in which a caller may pass an argument, and for each that may be left out."""
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            yield f"{path} takes {parameter.kind.description}"
            continue
        need = "needs" if parameter.default is parameter.empty else "takes"
        name = "_" if parameter.kind is parameter.POSITIONAL_ONLY else parameter.name
        yield f"{path} {need} {name}" + (
            "" if parameter.kind is parameter.KEYWORD_ONLY else f" at {position}"
        )


def members(path, thing):
    yield path
    if inspect.isfunction(thing):
        yield from parameters(path, thing)
    elif inspect.isclass(thing) and thing.__module__.startswith("mvframe"):
        if inspect.isfunction(thing.__init__) and not getattr(thing, "_is_protocol", False):
            yield from parameters(path, thing)
        ours = [base for base in thing.__mro__ if base.__module__.startswith("mvframe")]
        for name in {
            name for base in ours for name in vars(base) if name[0] != "_" and "_request" not in name
        }:
            yield f"{path}.{name}"
            if callable(member := getattr(thing, name)) and not inspect.isclass(member):
                yield from parameters(f"{path}.{name}", member)


def surface():
    for suffix in MODULES:
        module = pkgutil.resolve_name(f"mvframe{suffix}")
        for name in module.__all__:
            yield from members(f"{module.__name__}:{name}", getattr(module, name))
    for path in CLASSES:
        yield from members(path, pkgutil.resolve_name(path))
    for kind in ("method", "fusion", "solver", *SLOTS):
        yield from (f"{kind} {name}" for name in mvframe.available(kind))
    for name in mvframe.available("method"):
        yield from (f"method {name} takes {field.name}" for field in attrs.fields(type(mvframe.build(name))))
    for kind, method in SLOTS.items():
        for name in mvframe.available(kind):
            options = mvframe.build(method, **{kind: name}).get_params()
            yield from (
                f"{kind} {name} takes {option}" for option in options if option.startswith(f"{kind}__")
            )
    for name, command in {"": main, **main.commands}.items():
        for option in command.params:
            for flag in [*option.opts, *option.secondary_opts]:
                yield f"command {name} {'needs' if option.required else 'takes'} {flag}"
                yield from (
                    f"command {name} takes {flag} {choice}" for choice in getattr(option.type, "choices", ())
                )


if __name__ == "__main__":
    print("\n".join(sorted(set(surface()))))

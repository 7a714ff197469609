"""Every part that we ship passes the checks that plugins are asked to pass."""

import pytest

from mvframe import testing
from mvframe.parts.registry import registry

PROVIDERS = {"core", "kmsa", "slesl", "baselines", "supervised", "omics", "datasets", "factors"}
OURS = [(e.kind, e.id) for e in registry().entries if e.provider in PROVIDERS and e.kind != "kind"]
WITHOUT_FILES = [
    (kind, part) for kind, part in OURS if kind not in ("reader", "vocabulary", "task", "command")
]  # tests/omics has the files
BY_DESIGN = {("kernel", "core.sigmoid"): "indefinite", ("fusion", "slesl.tsvd"): "uses_row_order"}


def test_every_kind_and_provider_is_covered():
    assert {kind for kind, _ in OURS} == set(registry().kinds)
    assert {part.partition(".")[0] for _, part in OURS} == PROVIDERS


@pytest.mark.parametrize(("kind", "part"), WITHOUT_FILES)
def test_conformance(kind, part, monkeypatch):
    monkeypatch.setattr("mvframe.estimator.translator._ENOUGH_HELD_OUT", 1)  # one fold in each of many fits
    check = getattr(testing, f"check_{kind}")
    if allowance := BY_DESIGN.get((kind, part)):
        check(part, **{allowance: True})
        with pytest.raises(AssertionError, match=f"pass {allowance}=True"):
            check(part)
    else:
        check(part)

"""Every name, argument and flag of each release is still there."""

from pathlib import Path

import pytest

from surface import surface

RELEASES = sorted(Path(__file__).with_name("released").glob("*.txt"))


@pytest.fixture(scope="module")
def today():
    return set(surface())


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)
def test_nothing_released_is_gone(release, today):
    allowed = today | {line.replace(" takes ", " needs ") for line in today}  # an argument may gain a default
    assert sorted(set(release.read_text().splitlines()) - allowed) == []


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)
def test_no_released_call_needs_a_new_argument(release, today):
    released = set(release.read_text().splitlines())
    calls = {line.replace(" takes ", " needs ").partition(" needs ")[0] for line in released}
    assert (
        sorted(
            line for line in today - released if " needs " in line and line.partition(" needs ")[0] in calls
        )
        == []
    )

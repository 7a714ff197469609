import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from mvframe.numerics import earned_voices
from mvframe.plugin import Rows
from samples import make_counts, make_views

N = 200
RNG = np.random.default_rng(0)
GROUPS = RNG.integers(3, size=N)  # which no other view knows of
USELESS = {
    "noise": RNG.standard_normal((N, 100)),
    "skewed noise": RNG.exponential(size=(N, 20)),
    "sparse noise": sparse.csr_array(RNG.poisson(0.05, (N, 300)).astype(float)),
    "one column": RNG.standard_normal((N, 1)),
    "one category": np.eye(3)[GROUPS],
}
UNSHARED = {
    "wide": 2 * RNG.standard_normal((3, 20))[GROUPS] + RNG.standard_normal((N, 20)),
    "uncorrelated": np.array([[0, 6], [-5.2, -3], [5.2, -3]])[GROUPS] + RNG.standard_normal((N, 2)),
}


def voices(views, present=None):
    present = np.ones((views[0].shape[0], len(views)), bool) if present is None else present
    return earned_voices([Rows.of(x) for x in views], present)


@pytest.mark.parametrize("name", USELESS)
@pytest.mark.parametrize("m", [1, 2])
def test_a_useless_view_is_silent(name, m):
    assert_array_equal(voices([*make_views(n=N)[0][:m], USELESS[name]]), [1] * m + [0])


def test_a_copy_does_not_vouch_for_noise():
    assert_array_equal(voices([make_views(n=N)[0][0], USELESS["noise"], USELESS["noise"]]), [1, 0, 0])


@pytest.mark.parametrize("name", UNSHARED)
def test_a_signal_that_no_other_view_shares_counts(name):
    assert voices([*make_views(n=N)[0], UNSHARED[name]]).min() > 0.25


def test_one_column_counts_if_another_view_bears_it_out():
    views, y = make_views(n=N)
    assert_array_equal(voices([views[0], y[:, None] + 0.1 * USELESS["one column"]]), 1)


def test_without_evidence_all_views_keep_their_voice():
    assert_array_equal(voices([USELESS["noise"], USELESS["skewed noise"]]), 1)
    present = np.ones((N, 2), bool)
    present[6:, 1] = False
    assert_array_equal(voices([make_views(n=N)[0][0], USELESS["noise"] * present[:, 1:]], present), 1)


def test_a_weak_view_gets_part_of_a_voice_however_it_is_stored():
    (counts, _), y = make_counts(n=N)
    weak = sparse.csr_array(RNG.poisson(0.03 + 0.22 * (RNG.random((3, 200)) < 0.15)[y]).astype(float))
    found = voices([counts, weak])
    assert 0 < found[1] < found[0] == 1
    assert_allclose(voices([counts.toarray(), weak.toarray()]), found, atol=1e-5)

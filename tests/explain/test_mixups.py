import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import mvframe
from mvframe import explain

pytestmark = pytest.mark.filterwarnings("error")


def individuals(n=200, names=("rna", "protein", "lipid"), noise=0.5):
    """Views of twelve hidden traits, which between them identify each sample."""
    rng = np.random.default_rng(0)
    traits, ids = rng.standard_normal((n, 12)), [f"s{row}" for row in range(n)]
    return {
        name: pd.DataFrame(traits @ rng.standard_normal((12, 20)) + rng.normal(0, noise, (n, 20)), ids)
        for name in names
    }


def pass_on(frame, *rows):
    """File each row under the id before it."""
    frame.iloc[list(rows)] = frame.iloc[[*rows[1:], rows[0]]].to_numpy()


def claims(found):
    return set(found[["id", "view", "belongs_to"]].itertuples(index=False, name=None))


def test_swaps_and_a_shift_go_back_to_their_owners_and_no_other_view_is_blamed():
    frames = individuals()
    frames["lipid"].iloc[100:130] = np.nan
    assert explain.mixups(frames).empty
    pass_on(frames["rna"], 3, 50)
    pass_on(frames["lipid"], 10, 11, 12)
    found = explain.mixups(frames | {"protein": sparse.csr_array(frames["protein"])})
    assert list(found) == ["id", "view", "belongs_to", "evidence"]
    assert claims(found) == {
        ("s3", "rna", "s50"),
        ("s50", "rna", "s3"),
        ("s10", "lipid", "s11"),
        ("s11", "lipid", "s12"),
        ("s12", "lipid", "s10"),
    }
    assert found["evidence"].is_monotonic_decreasing
    assert found["evidence"].min() > 3


def test_with_two_views_both_are_listed():
    frames = individuals(names=("rna", "protein"))
    pass_on(frames["rna"], 3, 50)
    assert claims(explain.mixups(frames)) == {
        (a, v, b) for v in frames for a, b in [("s3", "s50"), ("s50", "s3")]
    }


def test_among_many_samples_only_the_worst_fitting_are_dealt_out():
    frames = individuals(n=3100, names=("rna", "protein"), noise=0.2)
    pass_on(frames["rna"], 3, 3050)
    assert set(explain.mixups(frames)["id"]) == {"s3", "s3050"}


@pytest.mark.parametrize("options", [{"noise": 100}, {"n": 12}])
def test_views_that_share_too_little_say_so_and_accuse_no_one(options):
    frames = individuals(**options)
    pass_on(frames["rna"], 3, 5)
    with pytest.warns(UserWarning, match="The views share too little .* about 0% in 'rna'"):
        assert explain.mixups(frames).empty


def test_one_view_is_refused():
    with pytest.raises(ValueError, match="no sample has two usable views"):
        explain.mixups(individuals(names=["rna"]))


@pytest.mark.filterwarnings("ignore")
def test_swapped_gliomas_are_returned(shared_data):
    views = mvframe.read_views(shared_data / "files" / "TCGA_LGG_csv", labels="target").views
    rng, mixed, truth = np.random.default_rng(11), {}, set()
    for name, x in zip(views.names, views.arrays, strict=True):
        mixed[name] = pd.DataFrame(x, copy=True)
        for a, b in rng.choice(len(x), (12, 2), replace=False):
            pass_on(mixed[name], a, b)
            truth |= {(a, name, b), (b, name, a)}
    found = claims(explain.mixups(mixed))
    assert len(found & truth) >= 0.85 * len(truth)
    assert len(found - truth) <= 0.05 * len(found)

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score

import mvframe
from samples import make_views, with_holes

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


def build(target="protein", **options):
    return mvframe.build("translate", target=target, random_state=0, **options)


def test_it_predicts_in_the_targets_units_and_its_scores_hold_for_new_samples(tmp_path):
    rng = np.random.default_rng(0)
    rna = rng.normal(size=(1200, 4))
    signals = {"straight": 500 + 40 * rna[:, 0], "bent": np.abs(rna[:, 1]), "noise": rng.normal(size=1200)}
    protein = pd.DataFrame(signals) + [20, 0.1, 0] * rng.normal(size=(1200, 3))
    mvframe.save(build().fit({"rna": rna[:200], "protein": protein[:200]}), tmp_path / "m.mvf")
    model = mvframe.load(tmp_path / "m.mvf")
    found, ridge = (
        r2_score(protein[200:], own, multioutput="raw_values")
        for own in (
            model.predict({"rna": rna[200:]}),
            RidgeCV().fit(rna[:200], protein[:200]).predict(rna[200:]),
        )
    )
    assert found[0] > ridge[0] - 0.02
    assert found[1] > ridge[1] + 0.5
    assert list(model.feature_scores_.index) == list(protein)
    np.testing.assert_allclose(model.feature_scores_, found, atol=0.1)
    assert model.score({"rna": rna[200:], "protein": protein[200:]}) == pytest.approx(found.mean())


def test_sparse_counts_come_back_as_counts_with_their_mean():
    rng = np.random.default_rng(0)
    rna = rng.normal(size=(700, 3))
    rates = np.exp(1 + rna)
    model = build().fit({"rna": rna[:200], "protein": sparse.csr_array(rng.poisson(rates[:200]))})
    found = model.predict({"rna": rna[200:]})
    assert found.min() >= 0
    assert model.predict({"rna": 3 * rna[:50]}).max() < 2 * rates.max()
    np.testing.assert_allclose(found.mean(axis=0), rates[200:].mean(axis=0), rtol=0.15)
    assert r2_score(rates[200:], found) > 0.7


@pytest.mark.parametrize("target", [0, 2])
def test_missing_views_in_the_fit_and_in_new_samples(target):
    arrays, _ = make_views(150, noise=0.2)
    model = build(f"view{target}").fit([x[:100] for x in with_holes(arrays)[0]])
    assert r2_score(arrays[target][100:], model.predict([None, arrays[1][100:], None])) > 0.7


def test_a_wide_target_goes_through_its_components():
    (rna, protein), _ = make_views(150, widths=(10, 240), noise=0.2)
    assert (
        r2_score(protein[100:], build("view1").fit([rna[:100], protein[:100]]).predict([rna[100:], None]))
        > 0.8
    )


def test_the_scores_are_for_new_subjects():
    rng, mouse = np.random.default_rng(0), np.arange(120) // 6
    rna, protein = (rng.normal(size=(20, p))[mouse] + 0.5 * rng.normal(size=(120, p)) for p in (80, 5))
    views = mvframe.Views({"rna": rna, "protein": protein}, obs={"mouse": mouse})
    assert (
        build(groups="mouse").fit(views).feature_scores_.mean()
        < 0.05
        < 0.5
        < build(groups="none").fit(views).feature_scores_.mean()
    )


def test_dask_arrays_give_the_same_prediction():
    dask = pytest.importorskip("dask.array")
    arrays, _ = make_views(40, widths=(5, 3))
    lazy = [dask.from_array(x, chunks=(25, -1)) for x in arrays]
    expected = build("view1").fit(arrays).predict(arrays)
    np.testing.assert_allclose(build("view1").fit(lazy).predict(lazy).compute(), expected, atol=1e-6)


def test_mistakes_are_named():
    (rna, protein), _ = make_views(30, widths=(5, 3))
    with pytest.raises(ValueError, match="one of .'rna', 'protein'.; got 'adt'"):
        build("adt").fit({"rna": rna, "protein": protein})
    with pytest.raises(ValueError, match="needs 10 samples"):
        build().fit({"rna": rna[:9], "protein": protein[:9]})
    protein[3, 1] = np.nan
    with pytest.raises(ValueError, match="'protein'.* is empty.*impute"):
        build().fit({"rna": rna, "protein": protein})
    with pytest.raises(ValueError, match="needs one of the views .'rna'."):
        build(impute="mean").fit({"rna": rna, "protein": protein}).predict({"protein": protein})

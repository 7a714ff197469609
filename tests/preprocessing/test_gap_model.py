"""impute="model" fills cells from what the other cells, in any view, say about the sample."""

import numpy as np
import pytest
from scipy import sparse

import mvframe
from mvframe.estimator.fit import Fit

pytestmark = pytest.mark.filterwarnings("ignore:.*filled")
NOISE = 0.1


def low_rank(n=200, widths=(30, 2)):
    rng = np.random.default_rng(0)
    factors = rng.standard_normal((n, 4))
    return [5 + factors @ rng.standard_normal((4, w)) + NOISE * rng.standard_normal((n, w)) for w in widths]


def holed(arrays, share=0.3):
    rng = np.random.default_rng(1)
    gaps = [(rng.random(x.shape) < share) & (np.arange(x.shape[1]) > 0) for x in arrays]
    return [np.where(own, np.nan, x) for x, own in zip(arrays, gaps, strict=True)], gaps


def as_seen(model, X):
    fit = Fit.of(model)
    return [rows.take() for rows in fit.prepared(fit.match(X)).values()]


def kmsa():
    return mvframe.build("kmsa", n_components=2, scaling="none", impute="model", random_state=0)


def test_cells_are_recovered_nearly_to_the_noise_and_measured_ones_are_kept():
    full = low_rank()
    given, gaps = holed(full)
    for filled, x, own in zip(as_seen(kmsa().fit(given), given), full, gaps, strict=True):
        assert np.sqrt(np.mean((filled - x)[own] ** 2)) < 1.5 * NOISE
        np.testing.assert_array_equal(filled[~own], x[~own])


def test_a_fit_without_gaps_fills_new_samples_one_by_one_also_after_saving(tmp_path):
    full = low_rank()
    mvframe.save(kmsa().fit([x[:150] for x in full]), tmp_path / "model.mvf")
    model = mvframe.load(tmp_path / "model.mvf")
    new, gaps = holed([x[150:] for x in full])
    filled = as_seen(model, [new[0], None])[0]
    assert np.sqrt(np.mean((filled - full[0][150:])[gaps[0]] ** 2)) < 1.5 * NOISE
    np.testing.assert_allclose(model.transform([x[:1] for x in new]), model.transform(new)[:1], atol=1e-8)


def test_a_missing_view_stays_missing():
    given, _ = holed(low_rank())
    given[1][:20] = np.nan
    assert np.isnan(kmsa().fit(given).transform_views(given)[1][:20]).all()


def test_sparse_storage_gives_the_same_cells():
    given, _ = holed([np.where(x > 8, x, 0) for x in low_rank(widths=(40,))], share=0.03)
    stored = [sparse.csr_array(given[0])]
    filled = as_seen(kmsa().fit(stored), stored)[0]
    assert sparse.issparse(filled)
    np.testing.assert_allclose(filled.toarray(), as_seen(kmsa().fit(given), given)[0], atol=1e-6)


def test_unrelated_columns_are_filled_about_as_well_as_by_their_means():
    full = [np.random.default_rng(0).standard_normal((150, 30))]
    given, (gaps,) = holed(full)
    assert np.sqrt(np.mean((as_seen(kmsa().fit(given), given)[0] - full[0])[gaps] ** 2)) < 1.1

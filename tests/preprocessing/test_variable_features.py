import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import mvframe
from mvframe.numerics import dense
from mvframe.preprocessing.scalers.amounts import TfIdf
from samples import as_view


def counts():
    """Of 600 genes at many levels, the first 20 are on in only one of four kinds of cell."""
    rng = np.random.default_rng(0)
    rates = np.tile(rng.uniform(0.05, 0.5, 600), (300, 1))
    rates[:, :20] *= 6 * (np.arange(300)[:, None] % 4 == np.arange(20) % 4)
    return rng.poisson(rates).astype(float)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_the_planted_genes_are_kept(store):
    x, scaler = store(counts()), TfIdf(n_variable=60)
    scaled = dense(scaler.scale(scaler.learn(as_view(x)), x))
    kept = np.flatnonzero(scaled.any(axis=0))
    assert len(kept) == 60
    assert np.count_nonzero(kept < 20) >= 15
    assert_allclose(dense(x), counts())


def test_auto_passes_the_option_on_and_a_saved_model_keeps_it(tmp_path):
    views = [sparse.csr_array(counts())]
    model, named, full = (
        mvframe.build("kmsa", n_components=2, random_state=0, **options).fit(views)
        for options in ({"scaling__n_variable": 60}, {"scaling": "tfidf", "scaling__n_variable": 60}, {})
    )
    mvframe.save(model, tmp_path / "model.mvf")
    assert_allclose(mvframe.load(tmp_path / "model.mvf").transform(views), named.transform(views))
    assert not np.allclose(full.transform(views), named.transform(views), atol=0.01)

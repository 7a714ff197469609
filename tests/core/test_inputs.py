"""Awkward input, for both methods."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

import mvframe
from samples import make_counts, make_views

IDS = [f"s{i}" for i in range(60)]


@pytest.fixture(params=["kmsa", "kmsa lpp", "slesl"])
def model(request):
    options = {
        "kmsa": {"n_components": 3},
        "kmsa lpp": {"n_components": 3, "graph": "lpp"},
        "slesl": {"n_clusters": 3, "n_ages": 2},
    }
    return mvframe.build(request.param.split()[0], random_state=0, **options[request.param])


def result(model, X):
    """The samples' cosines, which a turn of the axes would not change."""
    z = model.fit(X).embedding_ if hasattr(model, "predict") else model.fit_transform(X)
    return z @ z.T


def applied(model, X):
    return model.predict(X) if hasattr(model, "predict") else model.transform(X)


def frames():
    views, _ = make_views()
    return {
        name: pd.DataFrame(x, index=IDS, columns=[f"{name}{j}" for j in range(x.shape[1])])
        for name, x in zip("abc", views, strict=True)
    }


def test_frames_are_joined_by_id(model):
    shuffled = frames() | {"b": frames()["b"].sample(frac=1, random_state=0)}
    assert_allclose(result(model, shuffled), result(model, make_views()[0]), atol=1e-8)


def test_partial_overlap_is_reported_and_means_missing_views(model):
    tables = frames()
    tables["a"], tables["c"] = tables["a"][:50], tables["c"][5:]
    with pytest.warns(UserWarning, match="45 of 60 samples.*a has 50, b has 60, c has 55"):
        views = mvframe.Views(tables)
    holes = make_views()[0]
    holes[0][50:] = holes[2][:5] = np.nan
    assert_allclose(result(model, views), result(model, holes), atol=1e-8)


def test_labels_with_ids_are_matched_by_id():
    y = pd.Series(make_views()[1], IDS)
    lda = mvframe.build("kmsa", graph="lda")
    assert_allclose(
        lda.fit_transform(frames(), y[::-1]), lda.fit_transform(frames(), y.to_numpy()), atol=1e-8
    )
    with pytest.raises(ValueError, match="no label for the id 's0'"):
        lda.fit(frames(), y[1:])


def with_cell(value):
    tables = frames()
    tables["b"] = tables["b"].astype(type(value) if isinstance(value, float) else object)
    tables["b"].loc["s7", "b2"] = value
    return tables


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (frames() | {"b": frames()["b"].rename({"s1": "s0"})}, "'b' has the id 's0' more than once"),
        (frames() | {"b": frames()["b"].reset_index(drop=True)}, "'b' shares no id"),
        (frames() | {"b": frames()["b"][::-1], "c": np.ones((60, 2))}, "'c' has no ids"),
        ([np.ones((9, 4)), np.ones((8, 3))], r"view0 \(9, 4\), view1 \(8, 3\)"),
        ([np.ones((9, 4)), np.ones((3, 9)), np.ones((9, 2))], "'view1' looks transposed"),
        ([np.ones((9, 4)), np.ones(9)], "'view1' has shape"),
        ([np.ones((9, 4)), None], "'view1' is None"),
        ([], "no views"),
        ([np.ones((9, 4)), np.zeros((9, 2))], "Every view is constant"),
        ([np.eye(9), np.full((9, 2), np.nan)], "'view1' is missing for every sample"),
        (with_cell(np.nan), "View 'b', row 's7', column 'b2' is empty.*impute="),
        (with_cell(np.inf), "View 'b', row 's7', column 'b2' is infinite"),
        (with_cell("n/a"), "View 'b', row 's7', column 'b2' holds 'n/a'"),
        ([sparse.csr_array(np.diag([1, 2, np.nan, 4]))], "View 'view0', row 2, column 2"),
    ],
)
def test_bad_data_names_the_cause(model, X, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X)


@pytest.mark.parametrize("data", [make_views, make_counts])
def test_order_and_units_do_not_matter(model, data):
    views, _ = data()
    order, expected = np.random.default_rng(0).permutation(60), result(model, views)
    assert_allclose(result(model, [x[order] for x in views]), expected[np.ix_(order, order)], atol=1e-5)
    assert_allclose(result(model, views[::-1]), expected, atol=1e-5)
    assert_allclose(result(model, [views[0] * 1000, *views[1:]]), expected, atol=1e-5)


def read_only(x):
    x = x.copy()
    x.flags.writeable = False
    return x


@pytest.mark.parametrize("offset", [0, 1], ids=["mostly zero", "filled"])
@pytest.mark.parametrize("scaling", ["auto", "standard", "none"])
def test_storage_does_not_matter(model, offset, scaling):
    views = [x.toarray() + offset for x in make_counts(n=36, widths=(60, 45))[0]]
    expected = result(model.set_params(scaling=scaling), views)
    for stores in (
        (sparse.csr_array, sparse.coo_matrix),
        (np.float32, np.uint8),
        (np.asfortranarray, read_only),
    ):
        stored = [store(x) for store, x in zip(stores, views, strict=True)]
        assert_allclose(result(model, stored), expected, atol=1e-4)
        for after, before in zip(stored, views, strict=True):
            assert_array_equal(sparse.csr_array(after).toarray(), before)


@pytest.mark.parametrize("signed", [False, True])
def test_sparse_views_stay_sparse(model, signed):
    rng = np.random.default_rng(0)
    values = rng.standard_normal if signed else rng.random
    x = sparse.random_array((1100, 30_000), density=0.001, rng=rng, data_sampler=values, format="csr")
    model.set_params(**{"n_latent": 5} if hasattr(model, "predict") else {"n_landmarks": 32})
    model.fit([x[:30, :3000]])  # compile first
    tracemalloc.start()
    model.fit([x])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.25 * 8 * 1100 * 30_000  # a quarter of the dense view


def test_repeated_rows_zero_rows_constant_columns_and_copies(model):
    views, y = make_views()
    views = [np.vstack([x, x[[0] * 15]]) for x in views]
    views[0][:, 2], views[1][3:6] = 7, 0
    with pytest.warns(UserWarning, match="15 samples are exact copies|3 rows are all zero") as caught:
        cosines = result(model, [*views, views[2]])
    assert len(caught) == 2
    assert_allclose(cosines[60:], cosines[[0] * 15], atol=1e-2)
    np.fill_diagonal(cosines, -2)
    assert np.mean(y[cosines[:60, :60].argmax(axis=1)] == y) > 0.9


def test_a_constant_view_is_left_out(model):
    views, _ = make_views()
    expected = result(model, views)
    with_constant = {"a": views[0], "flat": np.full((60, 3), 0.1), "b": views[1], "c": views[2]}
    with pytest.warns(UserWarning, match="'flat' is constant"):
        assert_allclose(result(model, with_constant), expected, atol=1e-8)
    weights = model.sample_weights_[0] if hasattr(model, "predict") else model.view_weights_
    assert_array_equal(weights > 0, [True, False, True, True])
    assert len(applied(model, with_constant)) == 60
    assert not model.transform_views(with_constant)[1].any()


def test_one_row_equals_that_row_of_a_batch(model):
    views, _ = make_views()
    batch = applied(model.fit(views), views)
    assert_allclose(applied(model, [x[7:8] for x in views]), batch[7:8], atol=1e-9)


def test_new_data_is_matched_by_name(model):
    tables = frames()
    expected = applied(model.fit(tables), tables)
    assert_allclose(applied(model, {name: tables[name].iloc[:, ::-1] for name in "cab"}), expected, atol=1e-9)
    for X, message in [
        ({"a": tables["a"], "z": tables["b"]}, "does not know 'z'"),
        (
            tables | {"b": tables["b"].rename(columns={"b1": "x"})},
            "View 'b'.*Missing: 'b1'. Not seen in fit: 'x'",
        ),
        (tables | {"b": np.ones((60, 2))}, "View 'b' has 2 features.*expecting 6"),
        ([tables["a"], tables["b"]], "3 views.*given 2"),
        (tables["a"], "single table"),
        (mvframe.Views(tables)[[]], "0 samples"),
        ([table.to_numpy()[0] for table in tables.values()], r"reshape\(1, -1\) for a single sample"),
    ]:
        with pytest.raises(ValueError, match=message):
            applied(model, X)


def test_one_wide_table_is_divided(model):
    tables = frames()
    wide, expected = pd.concat(tables.values(), axis=1), result(model, tables)
    for split in (
        [8, 6, 10],
        np.array([8, 6, 10]),
        {name: list(table.columns) for name, table in tables.items()},
    ):
        assert_allclose(result(model.set_params(views=split), wide), expected, atol=1e-8)
        assert_allclose(applied(model, wide.iloc[:, ::-1]), applied(model, wide.to_numpy()), atol=1e-9)
    with pytest.raises(ValueError, match="add up to the 24 columns"):
        model.set_params(views=[8, 6]).fit(wide)


def test_one_seed_gives_identical_results(model):
    views, _ = make_views(n=530, widths=(8, 6))
    assert_array_equal(result(model, views), result(model, views))


def test_no_convergence_warns(model):
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        model.set_params(max_iter=1, tol=0).fit(make_views()[0])


def test_verbose_shows_progress(model, capsys):
    model.fit(make_views()[0])
    assert capsys.readouterr().err == ""
    model.set_params(verbose=True).fit(make_views()[0])
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize("n", [2, 3, 5])
def test_defaults_adapt_to_tiny_data(n):
    views, _ = make_views(n=n)
    for graph in ("pca", "lpp", "spp"):
        assert mvframe.build("kmsa", graph=graph).fit_transform(views).shape == (n, n - 1)
    assert len(mvframe.build("slesl").fit_predict(views)) == n


@pytest.mark.parametrize(
    ("method", "options", "limit"),
    [
        ("kmsa", {"n_components": 60}, 59),
        ("kmsa", {"n_components": 20, "n_landmarks": 10}, 9),
        ("kmsa", {"n_components": 3, "graph": "lda"}, 2),
        ("kmsa", {"graph": "lpp", "graph__n_neighbors": 60}, 59),
        ("slesl", {"n_clusters": 61}, 60),
        ("slesl", {"n_neighbors": 59}, 58),
    ],
)
def test_too_much_is_refused_with_the_limit(method, options, limit):
    with pytest.raises(ValueError, match=f"too many.*at most {limit}"):
        mvframe.build(method, **options).fit(*make_views())


def test_imputing_uses_the_training_columns(model):
    views, _ = make_views()
    holed = [x.copy() for x in views]
    holed[1][3, 2] = np.nan
    views[1][3, 2] = np.nanmedian(holed[1][:, 2])
    expected = result(model, views)
    assert_allclose(result(model.set_params(impute="median"), holed), expected, atol=1e-8)
    assert_allclose(applied(model, [x[3:4] for x in holed]), applied(model, views)[3:4], atol=1e-9)


def test_mudata_is_accepted():
    mudata, anndata = pytest.importorskip("mudata"), pytest.importorskip("anndata")
    with pd.option_context("future.infer_string", False):
        data = mudata.MuData({name: anndata.AnnData(table) for name, table in frames().items()})
    model = mvframe.build("slesl", n_clusters=3).fit(data)
    assert model.view_names_ == ["a", "b", "c"]
    assert adjusted_rand_score(make_views()[1], model.predict(data)) == 1


def test_views_never_turn_into_one_array():
    with pytest.raises(TypeError, match="views.arrays"):
        np.asarray(mvframe.Views(make_views()[0]))


def test_labels_beside_a_wide_table_go_by_id_only_if_they_have_its_ids():
    wide, y = pd.concat(frames().values(), axis=1), make_views()[1]
    lda = mvframe.build("kmsa", graph="lda", views=[8, 6, 10])
    expected, order = lda.fit_transform(wide, y), np.random.default_rng(0).permutation(60)
    assert_allclose(lda.fit_transform(wide, pd.Series(y, IDS).iloc[order]), expected, atol=1e-8)
    assert_allclose(lda.fit_transform(wide, pd.Series(y, order)), expected, atol=1e-8)
    assert_allclose(lda.fit_transform(wide.set_axis(order), pd.Series(y)), expected, atol=1e-8)


def test_a_wide_table_may_have_text_in_unlisted_columns(model):
    tables = frames()
    wide = pd.concat(tables.values(), axis=1).assign(diagnosis="flu", seen=pd.Timestamp("2020"))
    expected = applied(model.fit(tables), tables)
    model.set_params(views={name: list(table.columns) for name, table in tables.items()})
    assert_allclose(applied(model.fit(wide), wide), expected, atol=1e-8)
    assert (wide["diagnosis"] == "flu").all()


def test_numbered_columns_in_another_order_are_refused(model):
    table = pd.DataFrame(make_views()[0][0])
    with pytest.raises(ValueError, match="numbered columns in the order '7', '6'"):
        applied(model.fit([table]), [table.iloc[:, ::-1]])


def test_arrow_tables_keep_their_column_names(model):
    arrow, table = pytest.importorskip("pyarrow"), frames()["a"].reset_index(drop=True)
    model.fit([arrow.table(table)])
    assert_allclose(applied(model, [arrow.table(table.iloc[:, ::-1])]), applied(model, [table]), atol=1e-9)


def test_a_frame_of_presence_is_matched_by_name_and_id():
    present = pd.DataFrame(True, IDS, list("abc"))
    present.loc["s3", "a"] = False
    views = mvframe.Views(frames(), present=present.iloc[::-1, ::-1])
    assert np.argwhere(~views.present).tolist() == [[3, 0]]


def test_options_take_the_keys_that_named_the_views(model):
    model.set_params(scaling={1: "none"}).fit(dict(enumerate(make_views()[0])))
    assert model.scaling_ == ["standard", "none", "standard"]


def test_views_select_by_position():
    with pytest.raises(TypeError, match="For ids"):
        mvframe.Views(frames())[["s1"]]
    x = make_views()[0][0]
    assert_array_equal(mvframe.Views([pytest.importorskip("zarr").array(x)])[::-1].arrays[0], x[::-1])


def test_unscaled_views_may_lie_far_from_the_origin(model):
    views, _ = make_views()
    expected = result(model.set_params(scaling="none"), views)
    assert_allclose(result(model, [x + 1e7 for x in views]), expected, atol=1e-3)


@pytest.mark.parametrize("factor", [1e-25, 1e20])
def test_unscaled_values_beyond_single_precision_are_refused(model, factor):
    x = (make_views(n=5001)[0][0] * factor).astype(np.float32)
    with pytest.raises(ValueError, match="'view0' varies by about.*float32"):
        model.set_params(scaling="none").fit([x])


def test_a_view_that_shares_no_sample_is_named(model):
    views, _ = make_views()
    views[0][:30] = views[1][:30] = views[2][30:] = np.nan
    with pytest.warns(UserWarning) as caught:
        model.fit(views)
    assert [str(w.message)[:12] for w in caught if "shares no sample" in str(w.message)] == ["View 'view2'"]

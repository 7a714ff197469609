"""differences, enrichment and feature_pairs."""

import gzip
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import sparse, stats

import mvframe
from explain.planted import JoinedKMeans
from mvframe import Views, explain, plots
from mvframe.exceptions import OverlapWarning

pytestmark = pytest.mark.filterwarnings("error")
SETS = {f"set{k}": [f"F{20 * k + j}" for j in range(20)] for k in range(10)}


def named(x):
    return pd.DataFrame(x).add_prefix("f")


def by_feature(table):
    return table.set_index("feature").sort_index(key=lambda names: names.str[1:].astype(int))


def repeated(rng, sizes=(6,) * 20, paired=False, names="ab"):
    """Views with nothing to find. The features of a set correlate, and the samples of a subject more or less."""
    subject = np.repeat(np.arange(len(sizes)), sizes)

    def correlated(n):
        return rng.normal(size=(n, 200)) + rng.normal(size=(n, 10)).repeat(20, axis=1)

    tables = {
        v: named(correlated(len(subject)) + rng.uniform(0, 3, 200) * correlated(len(sizes))[subject])
        for v in names
    }
    arm = np.arange(len(subject)) % 2 if paired else rng.permutation(len(sizes))[subject] % 2
    return Views(tables, obs={"patient": subject, "arm": arm == 1})


def limma_study():
    rows, columns = np.arange(1, 9)[:, None], np.arange(1, 7)
    x = np.sin(rows**2 * columns) * columns**2 / 4 + (rows % 2 == 0) * (columns < 3)
    x[0, 5] = np.nan
    return Views([named(x)], obs={"arm": ["a", "b"] * 4, "age": [30, 41, 52, 38, 45, 60, 33, 47]})


def test_statistics_are_limmas():
    """The values are those of limma 3.54: eBayes(lmFit(t(x), model.matrix(~ arm + age)))."""
    found = by_feature(explain.differences(limma_study(), "arm", adjust="age"))
    assert_allclose(found["t"], [3.405963, 4.997075, -1.902856, 0.7331551, -0.3806184, 2.038276], rtol=1e-5)
    assert_allclose(
        found["p"], [0.01509577, 0.002686592, 0.1072713, 0.4919349, 0.7169948, 0.09921696], rtol=1e-5
    )
    assert_allclose(found["q"], stats.false_discovery_control(found["p"]))
    assert set(found["contrast"]) == {"b vs a"}


def test_one_feature_gets_the_textbook_tests():
    rng = np.random.default_rng(0)
    x, dose = rng.normal(size=24), np.arange(24) % 4
    obs = {"dose": dose, "pair": np.arange(24) // 2, "odd": dose % 2 == 1, "mouse": np.arange(24) % 6}
    views = Views([x[:, None]], obs=obs)
    (slope,) = explain.differences(views, "dose", groups="none").itertuples()
    assert (slope.effect, slope.p) == pytest.approx(np.take(stats.linregress(dose, x), [0, 3]))
    assert explain.differences(views, "odd", groups="pair")["p"][0] == pytest.approx(
        stats.ttest_rel(x[1::2], x[::2])[1]
    )
    mice = x.reshape(4, 6).mean(axis=0)
    found = explain.differences(views, "odd", groups="mouse", reference=True)
    assert found.loc[0, ["t", "p"]].tolist() == pytest.approx(list(stats.ttest_ind(mice[::2], mice[1::2])))


def test_counts_are_corrected_for_depth_whatever_their_storage():
    rng, arm = np.random.default_rng(0), np.arange(12) % 2
    means = np.outer(1 + 2 * arm, rng.lognormal(5, 1, 600)) * 4.0 ** np.outer(arm, np.arange(600) < 60)
    counts = rng.poisson(means * rng.gamma(20, 0.05, means.shape))
    counts[:, -1] = 0
    found, again = (
        explain.differences(Views([x], obs={"arm": arm}), "arm").set_index("feature").sort_index()
        for x in (counts, sparse.csr_array(counts))
    )
    pd.testing.assert_frame_equal(found, again)
    assert len(found) == 599 and found["q"][:60].max() < 0.05
    assert found["effect"][:60].mean() == pytest.approx(2, abs=0.1)
    assert np.mean(found["p"][60:] < 0.05) < 0.08


def test_a_stray_count_in_a_small_group_is_no_finding():
    rng = np.random.default_rng(0)
    views = Views([sparse.csr_array(rng.random((1000, 500)) < 0.003)], obs={"rare": np.arange(1000) < 10})
    assert explain.differences(views, "rare", groups="none")["q"].min() > 0.05


def test_each_view_is_tested_on_the_samples_that_have_it():
    views = repeated(np.random.default_rng(0), (1,) * 30)
    present = np.column_stack([np.arange(30) >= 9, views.obs["arm"]])
    found = explain.differences(views.without(~present), "arm")
    assert_allclose(found["p"], explain.differences(views[9:], "arm").query("view == 'a'")["p"])
    assert "View 'b' is not tested" in found.attrs["notes"][-1]


@pytest.mark.parametrize(("sizes", "paired"), [((6,) * 20, False), ((2,) * 8 + (1, 5) * 4, True)])
def test_repeated_subjects_and_correlated_features_make_no_false_findings(sizes, paired):
    rng, found = np.random.default_rng(0), []
    for _ in range(30):
        views = repeated(rng, sizes, paired, "a")
        differences = explain.differences(views, "arm", groups="patient")
        found.append(
            [np.mean(own["p"] < 0.05) for own in (differences, explain.enrichment(differences, views, SETS))]
        )
    assert_allclose(np.mean(found, axis=0), 0.05, atol=0.02)
    pairs = explain.feature_pairs(repeated(rng, sizes), "a", "b", groups="patient")
    assert np.mean(pairs["p"] < 0.05) == pytest.approx(0.05, abs=0.02)


def test_subjects_are_guessed_unless_that_is_turned_off():
    views = repeated(np.random.default_rng(0))
    found = explain.differences(views, "arm")
    assert "'patient' looks like the subject" in found.attrs["notes"][0]
    assert_allclose(found["p"], explain.differences(views, "arm", groups="patient")["p"])
    assert np.mean(explain.differences(views, "arm", groups="none")["p"] < 0.05) > 0.2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "diet"}, "obs has no column 'diet'"),
        ({"adjust": "site"}, "'b vs a' cannot be told from that of 'site'"),
        ({"adjust": "arm"}, "also held fixed"),
        ({"by": "odd"}, "'x' in 'odd' is a group of one sample"),
        ({"groups": "site"}, "group of one subject"),
        ({"by": "species"}, "only one value"),
        ({"reference": "c"}, r"one of \['a', 'b'\]"),
        ({"scaling": "counts"}, "negative values"),
        ({"scaling": {"rna": "log"}}, "names the view 'rna'"),
    ],
)
def test_a_design_that_cannot_be_tested_is_refused(options, message):
    views = limma_study()
    views.obs = views.obs.assign(site=[*"uv"] * 4, odd=[*"xyyyyyyy"], species="mouse")
    with pytest.raises(ValueError, match=message):
        explain.differences(views, **{"by": "arm"} | options)


@pytest.fixture
def planted():
    """The first set rises in the second half of the samples."""
    views = repeated(np.random.default_rng(0), (1,) * 80)
    views.arrays[0] = views.arrays[0] + 8 * np.outer(np.arange(80) >= 40, np.arange(200) < 20)
    return Views({"a": named(views.arrays[0])}, obs={"arm": np.repeat(["early", "late"], 40)})


def test_a_planted_set_leads_for_differences_components_and_clusters(planted, tmp_path):
    path = tmp_path / "sets.gmt.gz"
    path.write_bytes(
        gzip.compress("".join("\t".join([name, "", *own]) + "\t\r\n" for name, own in SETS.items()).encode())
    )
    assert explain.read_gene_sets(path) == SETS
    differences = explain.differences(planted, "arm")
    found = explain.enrichment(differences, planted, gene_sets=path)
    assert list(found) == ["target", "view", "set", "size", "score", "p", "q"]
    assert found.loc[0, ["target", "set", "size"]].tolist() == ["late vs early", "set0", 20]
    assert found["score"][0] > 5

    model = mvframe.build("pcafc", n_components=1, scaling="none", normalize=False).fit(planted)
    best = explain.enrichment(model, planted, SETS).iloc[0]
    assert (best["set"], best["target"]) == ("set0", model.get_feature_names_out()[0])
    assert best["score"] * model.transform(planted)[40:].mean() > 0
    model = JoinedKMeans(n_clusters=2, scaling="none").fit(planted)
    best = explain.enrichment(model, planted, SETS).query("score > 0").iloc[0]
    assert (best["set"], best["target"]) == ("set0", f"cluster {model.labels_[-1]}")

    ax = plots.volcano(differences, ax=Figure().add_subplot())
    assert {text.get_text().upper() for text in ax.texts[:5]} <= set(SETS["set0"])
    assert (
        ax.get_legend().get_texts()[0].get_text()
        == f"{len(differences.query('q < 0.05 and effect > 0'))} higher"
    )


def test_many_components_give_no_more_chances_of_a_false_set(planted):
    found = explain.enrichment(mvframe.build("pcafc", n_components=5).fit(planted), planted, SETS)
    assert_allclose(found["q"], stats.false_discovery_control(found["p"]))


def test_names_that_do_not_match_are_counted_and_shown(planted):
    differences, strangers = explain.differences(planted, "arm"), [f"ENSG{j}" for j in range(300)]
    with pytest.raises(ValueError, match="0 of the 300 names .* have 'ENSG0', and the view has 'f0'"):
        explain.enrichment(differences, planted, {"ids": strangers})
    with pytest.warns(OverlapWarning, match="20 of the 320 names .* have 'ENSG0', and the view has 'f20'"):
        explain.enrichment(differences, planted, {"ids": strangers, "set0": SETS["set0"]})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no gene sets"),
        ("a,na,f1,f2\n", "line 1 must"),
        ("a\t\tf1\nb\tna\n", "line 2 must"),
        ("a\t\tf1\na\t\tf2", "more than once"),
    ],
)
def test_a_broken_gmt_file_is_refused(text, message, tmp_path):
    (tmp_path / "sets.gmt").write_text(text)
    with pytest.raises(ValueError, match=message):
        explain.read_gene_sets(tmp_path / "sets.gmt")


def test_pairs_are_partial_correlations_on_the_shared_samples():
    rng = np.random.default_rng(0)
    age, a, b = rng.normal(size=(60, 1)), rng.normal(size=(60, 3)), rng.normal(size=(60, 5))
    a, b = a + 2 * age, b + 2 * age
    b[:, 4] += 0.6 * (a[:, 1] - 2 * age[:, 0])
    a[:10] = np.nan
    views = Views({"a": a, "b": b}, obs={"age": age[:, 0]})
    found = explain.feature_pairs(views, "a", "b", adjust="age")
    assert list(found) == ["first", "second", "correlation", "p", "q"]
    assert found.query("q < 0.05")[["first", "second"]].to_numpy().tolist() == [[1, 4]]
    for pair in found.itertuples():
        precision = np.linalg.inv(np.corrcoef([a[10:, pair.first], b[10:, pair.second], age[10:, 0]]))
        r = -precision[0, 1] / np.sqrt(precision[0, 0] * precision[1, 1])
        p = 2 * stats.t.sf(abs(r) * np.sqrt(47 / (1 - r**2)), 47)
        assert pair.correlation == pytest.approx(r)
        assert (
            pair.p == pytest.approx(p) or p < pair.p < 1e-4
        )  # its largest products may discount a strong pair
    assert_allclose(found["q"], stats.false_discovery_control(found["p"]))
    b[20:30, 4] = np.nan
    best, both = explain.feature_pairs(Views({"a": a, "b": b}), "b", "a").iloc[0], np.r_[10:20, 30:60]
    expected = stats.pearsonr(b[both, int(best["first"])], a[both, int(best["second"])])[0]
    assert best["correlation"] == pytest.approx(expected, abs=0.01)


def test_one_extreme_sample_makes_no_pair():
    a, b = np.random.default_rng(0).normal(size=(2, 50, 20))
    a[0] = b[0] = 12
    assert explain.feature_pairs(Views({"a": a, "b": b}), "a", "b")["q"].min() > 0.01


def test_many_pairs_are_tested_in_blocks():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(20, 10_000)), rng.normal(size=(20, 1000))
    b[:, 7] = 0.01 * b[:, 7] - a[:, 9000]
    tracemalloc.start()
    found = explain.feature_pairs(Views({"a": a, "b": b}), "a", "b", top=50, groups="none")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.loc[0, ["first", "second"]].tolist() == [9000, 7] and len(found) == 50
    assert found["q"][0] == pytest.approx(found["p"][0] * 10**7) and found["q"][1] > 0.05
    assert peak < 20 * 10**7  # the table of all pairs would take twice that

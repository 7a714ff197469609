import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

import mvframe


@pytest.fixture
def model(study):
    model = mvframe.build("kmsa", n_components=4, random_state=0).fit(study)
    mvframe.save(model, "m.mvf")
    return model


def save_bare(table, name, rows=slice(12)):
    """Without ids or column names, so that only its name and width tell which view it is."""
    np.savetxt(name, table.iloc[rows], delimiter=",", fmt="%.4f")


def assert_embeds(result, model, study, names=None, rows=slice(12)):
    expected = model.transform({name: study[name].iloc[rows] for name in names or study})
    np.testing.assert_allclose(result.table(), expected, atol=1e-9)


def test_the_training_files_give_the_embedding_again(run, study):
    first = run("embed rna.csv methylation.csv mirna.csv --save-model m.mvf")
    again = run("apply m.mvf mirna.csv rna.csv methylation.csv --labels classes.csv")
    pd.testing.assert_frame_equal(again.table(), first.table(), atol=1e-9)
    assert "Matched 'mirna' to the model's 'mirna' by name." in again.stderr
    assert "accuracy 100.0%" in again.stderr


def test_column_names_match_files_whatever_their_names_and_order(run, model, study):
    for name, file in {"rna": "c.csv", "methylation": "mirna_batch.csv", "mirna": "a.csv"}.items():
        study[name].iloc[:12, ::-1].to_csv(file)
    result = run("apply m.mvf a.csv mirna_batch.csv c.csv")
    assert_embeds(result, model, study)
    assert "Matched 'mirna_batch' to the model's 'methylation' by column names." in result.stderr


@pytest.mark.parametrize("pattern", ["{}_new.csv", "new-{}.csv", "{}2.csv"])
def test_similar_names_tell_views_of_one_width_apart(run, model, study, pattern):
    files = {name: pattern.format(name) for name in ["mirna", "rna", "methylation"]}
    for name, file in files.items():
        save_bare(study[name], file)
    result = run("apply m.mvf", *files.values())
    assert_embeds(result, model, study)
    assert result.stderr.count("by a similar name") == 3


def test_widths_then_position_and_an_ambiguity_is_an_error(run, refused, model, study):
    for name, file in zip(study, ["x.csv", "p.csv", "q.csv"], strict=True):
        save_bare(study[name], file)
    result = run("apply m.mvf x.csv p.csv q.csv")
    assert_embeds(result, model, study)
    assert "Matched 'x' to the model's 'rna' by width." in result.stderr
    assert "Warning: Took 'q' as the model's 'mirna' by position" in result.stderr

    for files in ["x.csv q.csv", "q.csv p.csv x.csv"]:
        assert re.search("'q'.*'methylation'.*'mirna'.*NAME=PATH", refused(f"apply m.mvf {files}"))
    assert_embeds(run("apply m.mvf mirna=q.csv p.csv x.csv"), model, study)


def test_a_view_may_be_left_out(run, model, study):
    save_bare(study["mirna"], "mirna_new.csv")
    result = run("apply m.mvf mirna_new.csv")
    assert_embeds(result, model, study, ["mirna"])
    assert "No file holds 'rna', 'methylation'" in result.stderr


def test_a_model_fitted_on_a_list_takes_its_first_view_alone(run, study):
    arrays = [table.to_numpy() for table in study.values()]
    model = mvframe.build("kmsa", random_state=0).fit(arrays)
    mvframe.save(model, "m.mvf")
    expected = model.transform([arrays[0], None, None])
    np.testing.assert_allclose(run("apply m.mvf rna.csv").table(), expected, atol=1e-9)


@pytest.mark.parametrize("count", [1, 2, 12])
@pytest.mark.parametrize("names", [["mirna"], ["mirna", "rna", "methylation"]])
@pytest.mark.parametrize("turned", [False, True])
def test_few_samples_in_rows_or_columns(run, model, study, count, names, turned):
    for name in names:
        table = study[name].iloc[:count]
        (table.T if turned else table).to_csv(f"{name}_new.csv")
    result = run("apply m.mvf", *(f"{name}_new.csv" for name in names))
    assert_embeds(result, model, study, names, slice(count))
    assert list(result.table().index) == list(study["rna"].index[:count])


def test_bare_samples_in_columns_need_the_option(run, refused, model, study):
    save_bare(study["rna"].iloc[:12].T, "rna_new.csv")
    assert "--orientation columns" in refused("apply m.mvf rna_new.csv")
    assert_embeds(run("apply m.mvf rna_new.csv --orientation columns"), model, study, ["rna"])


def test_one_sample_without_any_names(run, model, study):
    rows = {name: table.to_numpy()[:1] for name, table in study.items()}
    savemat("one.mat", rows)
    for name, row in rows.items():
        save_bare(study[name], f"{name}_new.csv", slice(1))
        np.save(f"{name}_new.npy", row[0])
    for files in (["one.mat"], Path().glob("*_new.csv"), Path().glob("*_new.npy")):
        assert_embeds(run("apply m.mvf", *files), model, study, rows=slice(1))


def test_features_are_aligned_by_the_flag_or_by_the_models_option(run, model, study):
    changed = study["rna"].iloc[:, 1:].assign(extra=study["mirna"].iloc[:, 0])
    changed.to_csv("rna_new.csv")
    by_flag = run("apply m.mvf rna_new.csv --align-features")
    mvframe.save(model.set_params(align_features=True), "m.mvf")
    with pytest.warns(UserWarning, match="rna_0"):
        np.testing.assert_allclose(by_flag.table(), model.transform({"rna": changed}), atol=1e-9)
    assert run("apply m.mvf rna_new.csv").stdout == by_flag.stdout


def test_a_supervised_embedding_is_scored_by_the_labels_that_it_learned(run, study):
    pd.read_csv("classes.csv").replace({"a": "b", "b": "a"}).to_csv("swapped.csv", index=False)
    for labels, accuracy in [("classes.csv", "100.0%"), ("swapped.csv", "33.3%")]:
        run(
            f"embed rna.csv --set graph=lda --n-components 2 --labels {labels} --save-model m.mvf --include-samples"
        )
        assert f"accuracy {accuracy}" in run("apply m.mvf rna.csv --labels classes.csv").stderr


def test_a_supervised_embedding_keeps_no_labels_unless_allowed(run, study):
    run("embed rna.csv --set graph=lda --n-components 2 --labels classes.csv --save-model m.mvf")
    study["rna"][:30].to_csv("rna_new.csv")
    assert "which --include-samples keeps" in run("apply m.mvf rna_new.csv --labels classes.csv").stderr


def test_many_rows_come_in_chunks_and_in_order(run):
    x = np.random.default_rng(0).normal(size=(70_000, 3))
    np.save("x.npy", x)
    mvframe.save(model := mvframe.build("pcafc", n_components=2).fit({"x": x[:500]}), "m.mvf")
    run("apply m.mvf x.npy -o z.npy")
    np.testing.assert_allclose(np.load("z.npy"), model.transform({"x": x}), atol=1e-9)


def test_another_scale_is_refused_and_the_advice_works(run, refused, model, study):
    (10 * study["rna"] + 50).to_csv("rna_new.csv")
    assert re.search("another scale.*--align-scale.*--no-align-scale", refused("apply m.mvf rna_new.csv"))
    np.testing.assert_allclose(
        run("apply m.mvf rna_new.csv --align-scale").table(),
        model.transform({"rna": study["rna"]}),
        atol=1e-6,
    )


def test_mistakes(refused, model, study):
    study["rna"].iloc[:, 1:].to_csv("rna_new.csv")
    study["rna"].iloc[:, 1:].add_prefix("x").to_csv("other.csv")
    save_bare(study["mirna"], "rna_bare.csv")
    Path("cut.mvf").write_bytes(Path("m.mvf").read_bytes()[:500])
    assert re.search("Missing: 'rna_0'.* --align-features", refused("apply m.mvf rna_new.csv"))
    assert "has 5 features" in refused("apply m.mvf rna_bare.csv")
    assert "'other' (7 features)" in refused("apply m.mvf other.csv")
    assert "no view 'protein'" in refused("apply m.mvf protein=rna.csv")
    assert "truncated" in refused("apply cut.mvf rna.csv")
    assert "not an mvframe model" in refused("apply rna.csv mirna.csv")
    assert "does not exist" in refused("apply absent.mvf rna.csv")


def test_published_training_and_test_files(run, shared_data):
    folder = shared_data / "files" / "ROSMAP_csv"
    run("embed -o z.npy --save-model m.mvf", *(folder / f"{view}_tr.csv" for view in "123"))
    shuffled = run("apply m.mvf", *(folder / f"{view}_te.csv" for view in "312"))
    test = [np.loadtxt(folder / f"{view}_te.csv", delimiter=",") for view in "123"]
    np.testing.assert_allclose(shuffled.table(), mvframe.load("m.mvf").transform(test), atol=1e-8)


def test_new_files_are_read_as_the_training_files_were(run):
    np.save("square.npy", np.random.default_rng(0).normal(size=(30, 30)))
    fitted = run("embed square.npy --orientation columns --method pcafc --n-components 2 --save-model m.mvf")
    np.testing.assert_allclose(run("apply m.mvf square.npy").table(), fitted.table(), atol=1e-6)

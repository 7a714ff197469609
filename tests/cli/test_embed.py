import re
import shlex
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import mvframe
from mvframe.cli.options import parse_value

pytestmark = pytest.mark.usefixtures("study")
EMBED = "embed rna.csv methylation.csv mirna.csv"


def test_standard_output_is_the_library_result_with_ids_first(run, study):
    result = run(EMBED)
    assert result.stdout.startswith("id,kmsa0,kmsa1,")
    assert list(result.table().index) == list(study["rna"].index)
    expected = mvframe.build("kmsa", random_state=0).fit_transform(study)
    np.testing.assert_allclose(result.table(), expected, atol=1e-9)
    assert "60 samples, 3 views." in result.stderr
    assert "View weights: rna 0." in result.stderr
    assert "residual=" not in result.stderr  # no progress bar off a terminal


def test_a_run_repeats_and_the_seed_changes_it(run):
    line = f"{EMBED} --set n_landmarks=10"
    assert run(line).stdout == run(line).stdout == run(f"{line} --seed 0").stdout
    assert run(line).stdout != run(f"{line} --seed 1").stdout


def test_options_reach_the_saved_model(run):
    run(
        "embed expression=rna.csv mirna.csv -o z.csv --save-model m.mvf --n-components 3 --n-jobs 1 "
        "--set graph=lpp --set graph__n_neighbors=7 --set kernel=mirna:linear --set fusion=none "
        "--set normalize=false --set eta=-2.5"
    )
    model = mvframe.load("m.mvf")
    assert model.view_names_ == ["expression", "mirna"]
    assert model.graph.n_neighbors == 7
    assert (model.kernel, model.fusion, model.normalize) == ({"mirna": "linear"}, "none", False)
    assert (model.eta, model.n_jobs) == (-2.5, 1)
    assert pd.read_csv("z.csv", index_col=0).shape == (60, 3)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("15", 15),
        ("015", 15),
        ("-1e-3", -0.001),
        ("True", True),
        ("false", False),
        ("None", None),
        ("none", "none"),
        ("kmsa.none", "kmsa.none"),
        ("'15'", "15"),
        ("1,2", [1, 2]),
        ("rbf,linear", ["rbf", "linear"]),
        ("[rbf, none]", ["rbf", "none"]),
        ("[rbf]", ["rbf"]),
        ('["rbf", "linear"]', ["rbf", "linear"]),
        ("rna:rbf,2:linear", {"rna": "rbf", "2": "linear"}),
        ("{rna: rbf}", {"rna": "rbf"}),
        ('{"a:b, c": "rbf", 2: "linear"}', {"a:b, c": "rbf", "2": "linear"}),
    ],
)
def test_values_of_set(text, value):
    assert repr(parse_value(text)) == repr(value)


def test_the_score_is_leave_one_out_and_skips_unlabelled_samples(run, study):
    labels = pd.Series(np.random.default_rng(1).choice(["x", "y"], 50), study["rna"].index[:50], name="kind")
    labels.to_csv("some.csv")
    result = run(f"{EMBED} --labels some.csv")
    points = result.table().iloc[:50]
    nearest = (cdist(points, points) + np.diag([np.inf] * 50)).argmin(axis=1)
    expected = np.mean(labels.to_numpy()[nearest] == labels.to_numpy())
    assert f"50 labelled samples: leave-one-out 1-NN accuracy {expected:.1%}." in result.stderr
    assert "has seen" not in result.stderr


def test_a_supervised_fit_needs_labels_and_owns_up_to_them(run, refused):
    assert "--labels" in refused(f"{EMBED} --set graph=lda")
    result = run(f"{EMBED} --set graph=lda --labels classes.csv:kind")
    assert result.table().shape == (60, 2)
    assert "The fit has seen these labels" in result.stderr


def test_reading_options_give_the_clean_result(run, study):
    for name, table in study.items():
        turned = table.T.rename(index=lambda feature: f"é{feature}").rename_axis("clé").reset_index()
        turned.to_csv(f"{name}.txt", sep="!", decimal=",", encoding="cp1252", index=False)
    options = "--sep ! --decimal , --encoding cp1252 --orientation columns --id-column clé --header"
    odd = run(f"embed rna.txt methylation.txt mirna.txt {options}").table()
    pd.testing.assert_frame_equal(odd, run(EMBED).table(), atol=1e-9)


def test_an_empty_cell_is_refused_until_imputed(run, refused, study):
    study["rna"].iloc[3, 2] = np.nan
    study["rna"].to_csv("rna.csv")
    assert re.search("'rna', row 's03', column 'rna_2'.*--impute mean", refused(EMBED))
    assert np.isfinite(run(f"{EMBED} --impute median").table().to_numpy()).all()


def test_a_warning_is_one_line_and_is_said_once(run, study):
    study["mirna"].iloc[10:].assign(batch="A").to_csv("mirna.csv")
    result = run(EMBED)
    assert len(result.table()) == 60
    assert result.stderr.count("left out column 'batch'") == 1
    assert re.search("^Warning: .*50 of 60 samples are in all of them.*views.$", result.stderr, re.MULTILINE)
    assert ".py" not in result.stderr


def test_the_report_holds_the_warnings_and_a_command_that_repeats_the_run(run):
    Path("rna.csv").rename("it's $rna.csv")
    arguments = ["it's $rna.csv", "mirna.csv", "--report", "r.html", "--set", "max_iter=1", "--set", "tol=0"]
    run("embed", *arguments)
    page = unescape(Path("r.html").read_text(encoding="utf-8"))
    assert shlex.join(["mvframe", "embed", *arguments]) in page
    assert "stopped at max_iter=1" in page


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("embed", "Missing argument"),
        ("embed absent.csv", "no file or folder.*absent.csv"),
        ("embed classes.csv", "no table of numbers.* --sep, --decimal or --categories"),
        ("embed rna.csv --method kmsaa", "Unknown method 'kmsaa'.*kmsa"),
        ("embed rna.csv --method slesl", "cannot use 'slesl'.*kmsa"),
        ("embed rna.csv --set graph", "KEY=VALUE"),
        ("embed rna.csv --set grph=lpp", "'grph'.*graph"),
        ("embed rna.csv --set graph=lpp --set graph__k=3", "graph='lpp'.*n_neighbors"),
        ("embed rna.csv --set kernel=rna:rbf,linear", "VIEW:VALUE"),
        ("embed rna.csv --set kappa=much", "kappa must be a number"),
        ("embed rna.csv --n-components 2 --set n_components=3", "given twice"),
        ("embed rna.csv --n-components 60 -o z.csv --save-model m.mvf", "at most 59"),
        ("embed rna.csv --seed one", "--seed"),
        ("embed rna.csv --labels stage", "'stage'"),
        ("embed rna.csv --colour", "--colour"),
        ("embed rna.csv --report -", "Give a file's name"),
        ("embedd", "No such command"),
    ],
)
def test_a_mistake_gets_one_line(refused, line, message):
    assert re.search(message, refused(line))


def test_a_terminal_gets_a_progress_bar(run, monkeypatch):
    monkeypatch.setattr("mvframe.cli.fitting.on_terminal", lambda: True)
    assert "residual=" in run(EMBED).stderr


def test_debug_lets_the_error_through(run):
    with pytest.raises(FileNotFoundError):
        run("--debug embed absent.csv")


def test_published_tables_embed(run, shared_data):
    table = run("embed --n-components 5", shared_data / "files" / "TCGA_LGG_csv").table()
    assert table.shape == (511, 5)
    assert table.index.str.startswith("TCGA").all()


def test_classes_of_one_sample_are_not_scored(run, study):
    pd.Series([f"c{i}" for i in range(60)], study["rna"].index, name="kind").to_csv("alone.csv")
    assert "No scores: no two independent samples" in run(EMBED, "--labels", "alone.csv").stderr

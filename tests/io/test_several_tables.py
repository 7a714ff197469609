"""Several tables: joining, orientation and labels."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from mvframe import read_views

RNA = "id,g,h\nx,1,2\ny,3,4\nz,5,6\n"
LIPID = "id,k\nz,30\nx,10\ny,20\n"


pytestmark = pytest.mark.usefixtures("in_empty_folder")


def write(**texts):
    for stem, text in texts.items():
        Path(f"{stem}.csv").write_text(text, encoding="utf-8")
    return [f"{stem}.csv" for stem in texts]


def assert_rna_and_lipid(views):
    assert list(views.index) == ["x", "y", "z"]
    assert_array_equal(np.hstack(views.arrays), [[1, 2, 10], [3, 4, 20], [5, 6, 30]])


def test_paths_come_singly_listed_named_or_in_a_folder():
    paths = write(a=RNA, b=LIPID)
    Path("README.txt").write_text("About these files")
    for data in (read_views(*paths), read_views(paths), read_views(".")):
        assert_rna_and_lipid(data.views)
        assert (data.views.names, data.labels) == (["a", "b"], None)
    assert read_views({"rna": "a.csv", "lipid": "b.csv"}).views.names == ["rna", "lipid"]
    assert read_views(".", variables="b").views.names == ["b"]


def test_partial_overlap_is_reported():
    with pytest.warns(UserWarning, match="2 of 4"):
        data = read_views(write(a=RNA, b="id,k\nw,9\nx,10\ny,20\n"))
    assert data.views.present.tolist() == [[True, True], [True, True], [True, False], [False, True]]
    assert "Joined by id: 2 of 4 ids are in every view." in data.notes


@pytest.mark.parametrize(
    ("rna", "lipid"),
    [
        ("g,x,y,z\ng,1,3,5\nh,2,4,6\n", ",z,x,y\nhsa-let-7b,30,10,20\n"),
        (RNA, ",z,x,y\nk,30,10,20\n"),
        ("gene,x,y,z\ng,1,3,5\nh,2,4,6\n", "gene,z,x,y\ng,30,10,20\n"),
    ],
)
def test_features_by_samples_tables_are_turned(rna, lipid):
    data = read_views(write(a=rna, b=lipid))
    assert_rna_and_lipid(data.views)
    assert data.views.columns[0] == ["g", "h"]
    assert any("transposed" in note for note in data.notes)


def test_turning_on_shared_column_names_alone_is_warned_of():
    with pytest.warns(UserWarning, match="Took the columns as the samples"):
        data = read_views(write(a=",x,y,z\ng,1,3,5\nh,2,4,6\n", b=",z,x,y\nk,30,10,20\n"))
    assert_rna_and_lipid(data.views)


def test_columns_named_like_samples_are_the_samples():
    views = read_views(write(a=",GSM1001,GSM1002\nTP53,1,2\nEGFR,3,4\nMYC,5,6\n")).views
    assert (list(views.index), views.columns) == (["GSM1001", "GSM1002"], [["TP53", "EGFR", "MYC"]])


@pytest.mark.parametrize("heading", [",mouse", "index,sample"])
def test_row_numbers_give_way_to_the_ids_beside_them(heading):
    a, b = ",g,h\n0,x,1,2\n1,y,3,4\n2,z,5,6\n", ",k\n0,z,30\n1,x,10\n2,y,20\n"
    assert_rna_and_lipid(read_views(write(a=heading + a, b=heading + b)).views)


def test_numbers_headed_as_ids_are_never_features():
    views = read_views(write(a="g,mouse_id\n.1,17\n.2,12\n", b="k,mouse_id\n.4,12\n.3,17\n")).views
    assert_array_equal(np.hstack(views[np.argsort(views.index)].arrays), [[0.2, 0.4], [0.1, 0.3]])
    with pytest.warns(UserWarning, match="left out column 'Entrez_Gene_Id'"):
        views = read_views(write(c="gene,Entrez_Gene_Id,x,y\nTP53,7157,1,2\nMYC,4609,3,4\n")).views
    assert list(views.index) == ["x", "y"]


@pytest.mark.parametrize("facts", ["Length,GC\n900,.4\n700,.5\n800,.6", "Chr,Start\n1,5\n2,90\nX,7"])
def test_facts_about_features_are_no_samples(facts):
    rows = zip(["gene", "g", "h", "k"], facts.split("\n"), ["x,y", "1,2", "3,4", "5,6"], strict=True)
    with pytest.warns(UserWarning, match="left out"):
        views = read_views(write(a="\n".join(map(",".join, rows)))).views
    assert (list(views.index), views.arrays[0].tolist()) == (["x", "y"], [[1, 3, 5], [2, 4, 6]])


@pytest.mark.parametrize("slip", ["Ill", "ill."])
def test_a_slip_in_a_label_is_refused_with_both_spellings(slip):
    with pytest.raises(ValueError, match=f"'ill', '{slip}' differ only"):
        read_views(write(a=f"g,label\n.1,ill\n.2,ill \n.3,{slip}\n.4,well\n"))


def test_short_codes_differ_by_case_and_unknown_is_no_class():
    data = read_views(write(a="g,label\n.1,Aa\n.2,AA \n.3,Unknown\n.4,AA\n"))
    assert data.labels.tolist() == ["Aa", "AA", None, "AA"]
    assert any("'Unknown' is no class, so 1 samples" in note for note in data.notes)


def test_a_row_named_label_leaves_the_features():
    data = read_views(write(a="gene,x,y\ng,1.5,3\nlabel,7,8\n"))
    assert (data.labels.tolist(), data.views.columns) == ([7, 8], [["g"]])


def test_the_ids_of_labels_settle_the_orientation():
    write(a=",x,y,z\ng,1,3,5\nh,2,4,6\n", kinds="id,kind\nz,b\ny,a\nx,a\n")
    assert read_views("a.csv", labels="kinds.csv").labels.tolist() == ["a", "a", "b"]


@pytest.mark.parametrize(
    ("a", "b", "message"),
    [
        (RNA, "id,g,h\nu,1,2\nv,3,4\n", "not the same samples"),
        (",g,h\nSample1,1,2\nSample2,3,4\n", ",g,h\nSample3,1,2\nSample4,3,4\n", "not the same samples"),
        (",age,g,h\nx,1,2,3\ny,3,4,5\n", ",age,k,m\nX,1,2,3\nY,3,4,5\n", "share no id"),
        (",f0,f1\nx,1,2\ny,3,4\n", ",f0,f1\nu,1,2\nv,3,4\n", "share no id.*orientation="),
        (",x,y\ng,1,2\nh,3,4\n", ",x,y\ng,1,2\nk,3,4\n", "only some row names.*orientation="),
        (".1,.2\n.3,.4\n.5,.6\n", ".1,.2\n.3,.4\n", r"a \(3 x 2\), b \(2 x 2\).*orientation="),
        ("g,h\n.1,.2\n.3,.4\n.5,.6\n", "g,h\n.1,.2\n.3,.4\n", "numbers of rows differ"),
        (".1,.2\n.3,.4\n.5,.6\n", ".1,.2,.3\n.4,.5,.6\n", "either side"),
    ],
)
def test_tables_that_do_not_line_up_are_refused(a, b, message):
    with pytest.raises(ValueError, match=message):
        read_views(write(a=a, b=b))


def test_position_never_overrides_ids_silently():
    write(a=RNA, b=LIPID, c="m\n.1\n.2\n.3\n")
    with pytest.warns(UserWarning, match="no ids in c.*by position"):
        assert list(read_views("a.csv", "c.csv").views.index) == ["x", "y", "z"]
    with pytest.raises(ValueError, match="no ids in c"):
        read_views("a.csv", "b.csv", "c.csv")


@pytest.mark.parametrize(
    ("a", "b", "present"),
    [
        ("1,1\n,\n2,2\n", "1,1\n2,2\n", [[1, 1], [1, 1]]),
        ("1,1\n,\n2,2\n,\n", "1,1\n2,2\n2,2\n", [[1, 1], [0, 1], [1, 1]]),
        (",\n1,1\n2,2\n,\n,\n", "1,1\n2,2\n,\n", [[0, 1], [1, 1], [1, 0]]),
        ("1,1\n,\n2,2\n", "1,1\n,\n2,2\n", [[1, 1], [1, 1]]),
    ],
)
def test_bare_separators_are_a_missing_view_only_where_a_sample_belongs(a, b, present):
    assert_array_equal(read_views(write(a="g,h\n" + a, b="k,m\n" + b)).views.present, present)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("id,kind\nz,b\nx,a\ny,a\nstranger,c\n", ["a", "a", "b"]),
        ("z,b\nx,a\ny,a\n", ["a", "a", "b"]),
        ("id;kind\nz;None\nx;type 1, mild\ny;NA\n", ["type 1, mild", None, "None"]),
        (",0\nz,2.0\nx,1.0\ny,1.0\n", [1, 1, 2]),
        ("id,kind\nz,2\nx,1\ny,1.0\n", [1, 1, 2]),
        ("id,kind\nz,2\nx,1\n", [1, np.nan, 2]),
        ("id,kind\nx,1.1\ny,1.10\nz,1.1\n", ["1.1", "1.10", "1.1"]),
        ("id,age,label\nx,3,a\ny,4,a\nz,5,b\n", ["a", "a", "b"]),
    ],
)
def test_a_file_of_labels_is_joined_by_id(text, expected):
    data = read_views(write(a=RNA, b=LIPID, kinds=text), labels="kinds.csv")
    assert data.views.names == ["a", "b"]
    np.testing.assert_equal(data.labels.tolist(), expected)
    unlabelled = None in expected or np.nan in expected
    assert any("1 of 3 samples have no label" in note for note in data.notes) == unlabelled


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("kind\nb\na\na\n", ["b", "a", "a"]),
        ("b\na\na\n", ["b", "a", "a"]),
        ("2.0e+00\n1.0e+00\n1.0e+00\n", [2, 1, 1]),
        ("2,1,1\n", [2, 1, 1]),
    ],
)
def test_labels_without_ids_go_by_position(text, expected):
    write(a="g\n.1\n.2\n.3\n", kinds=text)
    assert read_views("a.csv", labels="kinds.csv").labels.tolist() == expected


def test_a_column_of_labels_leaves_the_features():
    write(a="id,g,stage,h\nx,1,7,2\ny,3,7,4\nz,5,8,6\n", b="id,stage,k\nz,8,30\nx,7,10\ny,7,20\n")
    data = read_views("a.csv", "b.csv", labels="stage")
    assert_rna_and_lipid(data.views)
    assert data.labels.tolist() == [7, 7, 8]


def test_labels_are_found_by_their_usual_names():
    assert read_views(write(a="g,class\n.1,1\n.2,0\n")).labels.tolist() == [1, 0]
    assert read_views(write(b=RNA, y="id,kind\nz,1\ny,0\nx,0\n")).labels.tolist() == [0, 0, 1]
    assert read_views(write(x="a\n.1\n.2\n", y="b,c\n.3,.4\n.5,.6\n")).views.names == ["x", "y"]


def test_one_column_of_a_file_or_one_row_of_a_turned_table_is_the_labels():
    write(a=RNA, clinic="id,age,sex\nz,50,f\ny,40,m\nx,30,m\n", b="gene,x,y\ng,1.5,3\nstage,7,8\n")
    assert read_views("a.csv", labels="clinic.csv:sex").labels.tolist() == ["m", "m", "f"]
    data = read_views("b.csv", labels="stage")
    assert (data.labels.tolist(), data.views.columns) == ([7, 8], [["g"]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,age,sex\nx,3,f\n", "FILE:COLUMN.*id, age, sex"),
        ("id,kind\nu,a\nv,b\n", "No id of the labels"),
        ("id,kind\nx,a\nx,b\n", "repeat the id 'x'"),
        ("1\n1\n2\n2\n", r"kinds.csv \(4 labels\)"),
    ],
)
def test_labels_that_do_not_fit_are_refused(text, message):
    write(a=RNA, kinds=text)
    with pytest.raises(ValueError, match=message):
        read_views("a.csv", labels="kinds.csv")


def test_labels_that_disagree_are_refused():
    with pytest.raises(ValueError, match="different labels to sample 'y'"):
        read_views(write(a="id,g,label\nx,1,a\ny,2,b\n", b="id,k,label\nx,1,a\ny,2,a\n"))


def test_wrong_paths_are_named():
    write(a=RNA)
    Path("a.doc").touch()
    with pytest.raises(FileNotFoundError, match="b.csv"):
        read_views("a.csv", "b.csv")
    with pytest.raises(ValueError, match=r"a.doc.*no reader.*text, "):
        read_views("a.doc")
    with pytest.raises(ValueError, match="Two views are named 'a'"):
        read_views("a.csv", "a.csv")

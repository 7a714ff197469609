"""One table of text, in the forms that people save."""

import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

from mvframe import read_views

CLEAN = "id,ñ,b\n007,1.5,-2\nNA,0.25,3\nJosé,4,5.5\n"
VALUES = [[1.5, -2], [0.25, 3], [4, 5.5]]


@pytest.fixture
def read(tmp_path):
    def read(text, name="t.csv", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_views(tmp_path / name, **options)

    return read


SAVED_FORMS = {
    "clean": CLEAN,
    "a row of units": CLEAN.replace("b\n", "b\n,mg/dl,(cm)\n"),
    "rare units": CLEAN.replace("b\n", "b\n,yrs,10^9/L\n"),
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'id,ñ,b\n007,"1,5",-2\nNA,"0,25",3\nJosé,4,"5,5"\n',
    "title": "Results, second run\n\n" + CLEAN,
    "padded title": "Results,,\n,,\n" + CLEAN,
    "comments": "# made in May\n# by a, b, c\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\nNA", "\n\n  \n,,\nNA") + ",,\n\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": CLEAN.replace("\n", ",\n").replace("b,", "b"),
    "padding": CLEAN.replace(",", " , "),
    "R row names": CLEAN.removeprefix("id,"),
    "pandas index": CLEAN.removeprefix("id"),
    "row numbers and ids": ",id,ñ,b\n0,007,1.5,-2\n1,NA,0.25,3\n2,José,4,5.5\n",
    "stale row numbers": ",mouse,ñ,b\n5,007,1.5,-2\n0,NA,0.25,3\n2,José,4,5.5\n",
    "row numbers twice": ",Unnamed: 0,mouse,ñ,b\n0,5,007,1.5,-2\n1,0,NA,0.25,3\n2,2,José,4,5.5\n",
    "a counter": "No.,mouse,ñ,b\n1,007,1.5,-2\n2,NA,0.25,3\n3,José,4,5.5\n",
    "a later counter": "id,Idx,ñ,b\n007,3,1.5,-2\nNA,1,0.25,3\nJosé,2,4,5.5\n",
    "a carriage return in a cell": CLEAN.replace(",b", ',"b\r"').replace("José", '"José\r"'),
    "ids last": "ñ,b,id\n1.5,-2,007\n0.25,3,NA\n4,5.5,José\n",
    "decomposed accents": CLEAN.replace("é", "e\N{COMBINING ACUTE ACCENT}"),
    "minus sign": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "genes in rows": "gene,007,NA,José\nñ,1.5,0.25,4\nb,-2,3,5.5\n",
}


def test_a_byte_order_mark_is_ignored_when_the_encoding_is_given(read):
    assert_array_equal(
        read("\ufeff\n.1,.2\n.3,.4\n", encoding="utf-8").views.arrays[0], [[0.1, 0.2], [0.3, 0.4]]
    )


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_saved_forms_give_the_clean_result(read, form):
    views = read(SAVED_FORMS[form]).views
    assert (views.names, list(views.index), views.columns) == (["t"], ["007", "NA", "José"], [["ñ", "b"]])
    assert_array_equal(views.arrays[0], VALUES)


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("t.CSV.gz", gzip.compress(CLEAN.encode(), mtime=0), {}),
        ("t.txt", CLEAN.replace(",", "   "), {}),
        ("t.txt", CLEAN.replace(",", "\t").encode("utf-16"), {"encoding": "utf-16"}),
        ("t.csv", "\ufeff" + CLEAN, {"encoding": "utf-8", "id_column": "id"}),
        ("t.csv", CLEAN.replace(",", ":"), {"sep": ":"}),
    ],
)
def test_compression_spaces_and_options(read, name, content, options):
    views = read(content, name, **options).views
    assert (views.names, list(views.index)) == (["t"], ["007", "NA", "José"])
    assert_array_equal(views.arrays[0], VALUES)


LONG_TABLE = ",mouse,gene,value\n" + "".join(f"{i},m{i % 4},g{i // 4},{i}.5\n" for i in range(12))
LONG = "id,a,b\n" + "".join(f"s{i},{i}.5,1\n" for i in range(150))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "t.csv is empty"),
        ("id,a,b\n", "no rows of data"),
        ("id,a\nJosé,1\n".encode("cp1252"), "encoding="),
        (CLEAN.replace("0.25", "low"), r"View 't'.*row 3 \(id 'NA'\), column 'ñ': 'low' is not a number"),
        ("Title\n\nid,a\nx,1\n\ny,low\nz,2\n", r"row 6 \(id 'y'\)"),
        ('id,a,b\nx,1.25,1\ny,"1,234",2\nz,2.5,3\n', "'1,234' is not a number"),
        ("id,a,b\nx,1,1\ny,1901-12-10,2\nz,2,3\n", "formatted as a date"),
        ("id;a;b\nx;1,5;2,5\ny;1.5;3,5\n", "'1.5' is not a number"),
        (CLEAN.replace("0.25,", ""), "3 columns, but line 3 has 2"),
        (CLEAN.replace("0.25,", "0,25,"), "3 columns, but line 3 has 4"),
        (LONG + "late,1\n", "line 152 has 2"),
        (LONG + "late,1,2,3\n", "line 152 has 4"),
        (CLEAN + "007,1,2\n", "'t'.*'007' more than once"),
        (CLEAN + ",1,2\n", "row 5 has values but no id"),
        (CLEAN + "Total,5.75,6.5\n", "'Total', sums up"),
        (CLEAN.replace("b\n", "b\n,ill,well\n"), "lines 1 and 2 both hold text"),
        ("id;a;b\nx;1,234;2\ny;5,678;3\n", "1,234 could be.*decimal="),
        ("id;a;b\nx;1.234;2\ny;5.678;3\n", "1.234 could be.*decimal="),
        ("weight\n1,5\n2,25\n", "two cells, or one"),
        ("mouse,a\n11,0.5\n17,0.1\n12,0.7\n", "'mouse'.*could be ids or a feature.*id_column="),
        ("1,50,71\n2,60,18\n3,55,92\n", "could be ids or a feature"),
        ("id,a\n1.1,0.5\n1.2,0.1\n", "could be ids or a feature"),
        ("mouse,a\nx,0.5\nx,0.1\ny,0.7\ny,0.2\n", "'x' is not a number.*id_column="),
        ("400,410,420\n0.1,0.5,0.2\n0.3,0.1,0.2\n", "could be column names or data.*header="),
        ("0,1,2,3,4,0\n6,35,65,67,28,0\n6,8,11,44,22,1\n", "could be column names or data"),
        ("1,2,3,4\n6,35,65,67\n6,8,11,44\n", "could be column names or data"),
        (LONG_TABLE + "12,m0,g0,7\n", "long table.*'mouse' and column 'gene'"),
        ("0,1,2\n5,0,2\n5,1,0\n", "could be column names or data"),
        ("a,b\n0,5,1,25\n2,7,2,5\n", "line 1 has 2 names, but the lines below have 4"),
        ("id,a\nx,0,5\ny,2,7\n", "line 1 has 2 names, but the lines below have 3"),
        ("?,?,1.5\n1,1.5,2\n1,2.5,3\n", r"'\?' is not a number"),
        ("pid,a\n1017,55\n1003,60\n1290,57\n", "could be ids or a feature"),
        ("a,b\nx,y\nz,y\n", "no table of numbers"),
        ("id,a\n,NA\n", "Every row of t is empty"),
        ("sample,s1,s2\nlabel,ko,wt\n", "no row of numbers"),
    ],
)
def test_faults_and_doubts_are_named(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("text", "options", "index", "values"),
    [
        ("id;a\nx;1,234\ny;5,678\n", {"decimal": ","}, ["x", "y"], [[1.234], [5.678]]),
        ("id;a\nx;1,234\ny;5,678\n", {"decimal": "."}, ["x", "y"], [[1234], [5678]]),
        ('id,a\nx,"1,234.5"\ny,"2,000"\nz,#DIV/0!\n', {}, ["x", "y", "z"], [[1234.5], [2000], [np.nan]]),
        ("id;a\nx;1,5\ny;#WERT!\nz;Err:502\n", {}, ["x", "y", "z"], [[1.5], [np.nan], [np.nan]]),
        ("id;a;b\nx;1;1.234,5\ny;2;7\n", {}, ["x", "y"], [[1, 1234.5], [2, 7]]),
        ("id;a;b\nx;1;1 234,5\ny;2;7,5\n", {}, ["x", "y"], [[1, 1234.5], [2, 7.5]]),
        (LONG_TABLE, {}, ["m0", "m1", "m2", "m3"], np.arange(12).reshape(3, 4).T + 0.5),
        ("weight\n1,5\n2,25\n", {"sep": ";"}, [0, 1], [[1.5], [2.25]]),
        ("m,a\n11,.5\n17,.1\n12,.7\n", {"id_column": "m"}, ["11", "17", "12"], [[0.5], [0.1], [0.7]]),
        (".5,011\n.1,017\n", {"id_column": 1}, ["011", "017"], [[0.5], [0.1]]),
        ("m,a\n11,.5\n17,.1\n12,.7\n", {"id_column": "none"}, [0, 1, 2], [[11, 0.5], [17, 0.1], [12, 0.7]]),
        ("400,410,420\n.1,.5,.2\n", {"header": True}, [0], [[0.1, 0.5, 0.2]]),
        ("400,410,420\n.1,.5,.2\n", {"header": False}, [0, 1], [[400, 410, 420], [0.1, 0.5, 0.2]]),
        (",x,y\na,1,2\nb,3,4\n", {"orientation": "columns"}, ["x", "y"], [[1, 3], [2, 4]]),
        ("patient_id,a\n7.0,.5\n9.0,.1\n", {}, ["7", "9"], [[0.5], [0.1]]),
        ("id,400,410\nx,1,2\ny,3,4\n", {}, ["x", "y"], [[1, 2], [3, 4]]),
        ("0,1\n.1,.5\n.3,.2\n", {}, [0, 1], [[0.1, 0.5], [0.3, 0.2]]),
        (",0\ngene1,5\ngene2,7\n", {}, ["0"], [[5, 7]]),
        ("lipid,acid\n.5,TRUE\n.1,FALSE\n", {}, [0, 1], [[0.5, 1], [0.1, 0]]),
    ],
)
def test_options_and_headings_settle_doubts(read, text, options, index, values):
    views = read(text, **options).views
    assert list(views.index) == index
    assert_allclose(views.arrays[0], values)


@pytest.mark.parametrize(
    "options",
    [
        {"orientation": "up"},
        {"decimal": ";"},
        {"header": 0},
        {"sep": "ab"},
        {"encoding": "nope"},
        {"id_column": "nope"},
        {"labels": "nope"},
        {"variables": "nope"},
    ],
)
def test_a_bad_option_is_named(read, options):
    with pytest.raises(ValueError, match=next(iter(options)) + "="):
        read(CLEAN, **options)


def test_gaps_are_nan_and_an_empty_row_is_a_missing_view(read):
    views = read("id,a,b\nw,,\nx,1,\ny,NA,2\nz,NA,NA\n").views
    assert_array_equal(views.arrays[0], [[np.nan, np.nan], [1, np.nan], [np.nan, 2], [np.nan, np.nan]])
    assert views.present[:, 0].tolist() == [False, True, True, False]


@pytest.mark.parametrize("mark", ".,")
def test_tiny_numbers_keep_their_digits(read, mark):
    text = "a;b\n0.00000000000000001234;0.000000000000000005678\n1.5;2.5\n"
    values = read(text.replace(".", mark)).views.arrays[0]
    assert values[0].tolist() == [1.234e-17, 5.678e-18]


@pytest.mark.parametrize("zeros", range(0, 20, 2))
@pytest.mark.parametrize("digits", ["123456789", "1234567890123456"])
def test_leading_zeros_cost_no_precision(read, zeros, digits):
    number = f"0.{'0' * zeros}{digits}"
    values = read(f"a,b\n{number},0.5\n1.5,2.5\n").views.arrays[0]
    assert values[0, 0] == pytest.approx(float(number), rel=1e-11, abs=0)


def test_remarks_are_left_out_with_a_warning(read):
    with pytest.warns(UserWarning, match="left out column 'remark'"):
        views = read("a,remark\n1.5,checked\n2.5,\n3.5,\n").views
    assert views.columns == [["a"]]


def test_a_first_column_like_the_other_counts_is_a_feature_with_a_warning(read):
    with pytest.warns(UserWarning, match="'a' is taken as a feature.*id_column="):
        assert read("a,b\n51,7\n20,93\n34,18\n").views.columns == [["a", "b"]]


def test_notes_list_the_guesses(read):
    notes = " ".join(read("Results\n" + SAVED_FORMS["decimal commas"]).notes)
    for guess in ("3 samples", "semicolons", "header is line 2", "title", "decimal commas", "column 'id'"):
        assert guess in notes


@given(
    data=st.data(),
    ids=st.lists(st.text("0079NAé ,;\"'-", min_size=1).map(str.strip).filter(bool), min_size=2, unique=True),
    width=st.integers(1, 5),
    form=st.sampled_from([(",", "."), (";", ","), ("\t", "."), ("\t", ",")]),
    line_end=st.sampled_from(["\n", "\r\n"]),
    suffix=st.sampled_from([".csv", ".csv.gz"]),
)
def test_tables_round_trip(tmp_path, data, ids, width, form, line_end, suffix):
    numbers = st.floats(-1e6, 1e6).map(lambda value: round(value, 6)) | st.just(np.nan)
    values = data.draw(arrays(float, (len(ids), width), elements=numbers))
    values[:, 0] = np.nan_to_num(values[:, 0])
    frame = pd.DataFrame(values, pd.Index(ids, name="id"), [f"é {j}" for j in range(width)])
    path = tmp_path / f"t{suffix}"
    frame.to_csv(path, sep=form[0], decimal=form[1], lineterminator=line_end, float_format="%.6f")
    views = read_views(path).views
    assert (list(views.index), views.columns) == (ids, [list(frame.columns)])
    assert_array_equal(views.arrays[0], values)

"""Facts about the samples, from a file of their own."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from mvframe import read_views

FACTS = (
    "site,id,age,weight,treated,code\nb,z,50,,TRUE,007\n,x,30,1.5,FALSE,012\na,w,9,2,TRUE,1\na,y,40,NA,,007\n"
)
EXPECTED = pd.DataFrame(
    {
        "site": pd.Series([np.nan, "a", "b"], dtype=object),
        "age": [30, 40, 50],
        "weight": [1.5, np.nan, np.nan],
        "treated": pd.array([False, None, True]),
        "code": pd.Series(["012", "007", "007"], dtype=object),
    }
).set_axis(["x", "y", "z"])

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture
def read(in_empty_folder):
    def read(facts, view="id,g,h\nx,1,2\ny,3,4\nz,5,6\n", **options):
        Path("a.csv").write_text(view)
        Path("facts.csv").write_text(facts)
        return read_views(".", obs="facts.csv", **options)

    return read


@pytest.mark.parametrize(
    "text", [FACTS, FACTS.replace(",", ";").replace(".", ","), f"Our mice\n\n{FACTS},,,,,\n"]
)
def test_columns_keep_their_types_and_join_by_id(read, text):
    data = read(text)
    assert (data.views.names, data.labels) == (["a"], None)
    assert_frame_equal(data.views.obs, EXPECTED, check_index_type=False)


def test_labels_may_name_a_column(read):
    assert read(FACTS, labels="site").labels.tolist() == [None, "a", "b"]
    with pytest.raises(ValueError, match="columns of obs are: site, age"):
        read(FACTS, labels="place")


@pytest.mark.parametrize(
    "text",
    [
        "patient_id,tube,age\np1,z,50\np2,y,40\np3,x,30\n",
        ",mouse,age\n2,z,50\n0,y,40\n1,x,30\n",
        '"age"\n"z",50\n"y",40\n"x",30\n',
    ],
)
def test_the_ids_are_the_column_that_names_the_samples(read, text):
    assert read(text).views.obs["age"].tolist() == [30, 40, 50]


def test_row_numbers_lose_to_numbered_ids(read):
    obs = read(",mouse,age\n1,3,50\n2,2,40\n3,1,30\n", "id,g\n1,.5\n2,.6\n3,.7\n").views.obs
    assert obs["age"].tolist() == [30, 40, 50]


def test_the_ids_settle_the_orientation(read):
    assert list(read(FACTS, ",x,y,z\ng,1,3,5\nh,2,4,6\n").views.index) == ["x", "y", "z"]


def test_text_that_a_view_leaves_out_joins_the_facts(read):
    with pytest.warns(UserWarning, match="left out column 'cage'"):
        obs = read(FACTS, "id,g,cage\nz,1,p\ny,3,p\nx,5,q\n").views.obs
    assert obs[["cage", "age"]].to_numpy().tolist() == [["p", 50], ["p", 40], ["q", 30]]


def test_doubts_are_warned_of(read):
    with pytest.warns(UserWarning, match="no ids in facts.csv.*by position"):
        assert read("age\n30\n40\n50\n").views.obs["age"].tolist() == [30, 40, 50]
    with pytest.warns(UserWarning, match="'age' is kept as text, since it holds '>89'"):
        read("id,age\nx,30\ny,40\nz,>89\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,age\nu,1\nv,2\nw,3\n", "No id of the facts"),
        ("id,age\nx,1\nx,2\ny,3\n", "repeat the id 'x'"),
        ("x,30\ny,40\nz,50\n", "starts with the sample 'x'"),
        ("id,age,age\nx,1,2\n", "two columns named 'age'"),
    ],
)
def test_facts_that_do_not_fit_are_refused(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)

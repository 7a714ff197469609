"""Text columns: part of a view in a clinical table, and never a feature without a word."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from mvframe import read_views

TABLE = "id,age,sex,stage,group\nw,50,f,II,a\nx,61,m,I,a\ny,,f,NA,b\nz,45,m,I,b\n"
COLUMNS = ["age", "sex=f", "sex=m", "stage=I", "stage=II"]
VALUES = [[50, 1, 0, 0, 1], [61, 0, 1, 1, 0], [np.nan, 1, 0, np.nan, np.nan], [45, 0, 1, 1, 0]]

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore:.*left out column 'group'")


@pytest.fixture
def read(in_empty_folder):
    def read(text, name="t.csv", **options):
        Path(name).write_text(text)
        Path("rna.csv").write_text("id,g\nz,.4\ny,.3\nx,.2\nw,.1\n")
        return read_views(name, "rna.csv", **options)

    return read


def test_a_clinical_table_is_a_view_but_its_group_is_a_fact(read):
    data = read(TABLE, "clinical.csv")
    assert (data.views.columns[0], data.views.obs["group"].tolist()) == (COLUMNS, list("aabb"))
    assert_array_equal(np.hstack(data.views.arrays), np.column_stack([VALUES, [0.1, 0.2, 0.3, 0.4]]))
    assert any("sex, stage are categories" in note for note in data.notes)


def test_under_another_name_the_guess_is_warned_of(read):
    with pytest.warns(UserWarning, match="sex, stage are categories.*categories="):
        assert read(TABLE).views.columns[0] == COLUMNS


def test_the_user_chooses_the_categories(read):
    assert read(TABLE, categories=["sex", "stage"]).views.columns[0] == COLUMNS
    assert read("id,site\nw,1\nx,2\ny,1\nz,2\n", categories="site").views.columns[0] == ["site=1", "site=2"]
    with pytest.warns(UserWarning, match="left out column 'sex'"):
        assert read(TABLE, categories="none").views.columns[0] == ["age"]
    with pytest.raises(ValueError, match="categories= names 'sec'"):
        read(TABLE, categories="sec")


def test_labels_and_stray_words_are_no_categories(read):
    assert read(TABLE, "clinical.csv", labels="stage").views.columns[0] == COLUMNS[:3]
    with pytest.raises(ValueError, match="column 'age': 'old' is not a number"):
        read(TABLE.replace("61", "old"), "clinical.csv")


def test_one_column_of_text_among_measurements_is_left_out(read):
    with pytest.warns(UserWarning, match="left out column 'species'"):
        assert read("id,a,species\nw,.1,p\nx,.2,p\ny,.3,q\nz,.4,q\n").views.columns[0] == ["a"]

"""Readers as plugins: how one is chosen, what it may return, and what happens when it breaks."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_array_equal
from scipy import sparse

import mvframe
from mvframe.cli import main
from mvframe.parts.registry import Entry, registry
from mvframe.plugin import Contents, Table
from mvframe.testing import check_reader

PLAIN = "id,g,h\nx,1,2\ny,3,4\nz,5,6\n"


class Marked:
    """Features in rows, below a line that marks the format."""

    suffixes = (".txt", ".marked")

    def recognises(self, source):
        return source.head[0] == "MARKED"

    def read(self, source):
        table = source.guess_table(source.lines()[1:], orientation="columns", drop=["length"])
        obs = pd.DataFrame({"arm": ["b", "a", "a"]}, ["z", "y", "x"])
        return Contents(tables=[table], obs=obs, labels="arm", notes=["Left out the lengths."])


@pytest.fixture(autouse=True)
def _files(in_empty_folder, monkeypatch):
    monkeypatch.setattr(registry(), "entries", list(registry().entries))
    mvframe.register("reader", "marked", Marked)
    Path("plain.txt").write_text(PLAIN)
    Path("m.txt").write_text("MARKED\nname\tlength\tx\ty\tz\ng\t900\t1\t3\t5\nh\t700\t2\t4\t6\n")


def reader(**members):
    return type("Custom", (Marked,), members)


def test_a_signature_claims_its_files_and_leaves_the_others():
    data = mvframe.read_views("plain.txt", "m.txt")
    assert (list(data.views.index), data.views.columns) == (["x", "y", "z"], [["g", "h"]] * 2)
    assert_array_equal(*data.views.arrays)
    assert data.labels.tolist() == data.views.obs["arm"].tolist() == ["a", "a", "b"]
    assert {"m.txt: read as marked.", "Left out the lengths."} <= set(data.notes)
    assert {"marked", "text", "matlab"} <= set(mvframe.available("reader"))


def test_a_new_suffix_reaches_folders_labels_obs_and_the_command_line():
    Path("m.txt").rename("m.marked")
    assert mvframe.read_views(".").views.names == ["m", "plain"]
    assert mvframe.read_views("plain.txt", labels="m.marked:arm").labels.tolist() == ["a", "a", "b"]
    shown = CliRunner().invoke(main, ["inspect", "plain.txt", "--obs", "m.marked", "--labels", "arm"]).output
    assert "Classes: a (2), b (1)" in shown


def test_the_user_can_name_the_reader():
    Path("plain.txt").rename("plain.out")
    with pytest.raises(ValueError, match=r"plain.out.*reader='text'.*marked"):
        mvframe.read_views("plain.out")
    assert mvframe.read_views("plain.out", reader="text").views.columns == [["g", "h"]]


def test_a_folder_can_be_one_data_set_with_sparse_views_joined_by_id():
    table = Table(name="s", values=sparse.csr_array([[0, 7], [8, 0]]), ids=["z", "x"], columns=["k", "m"])
    folder = reader(
        suffixes=("/",),
        recognises=lambda self, source: (source.path / "mark").exists(),
        read=lambda self, source: Contents(tables=[table]),
    )
    mvframe.register("reader", "folder", folder)
    Path("run").mkdir()
    Path("run/mark").touch()
    with pytest.warns(UserWarning, match="overlap in part"):
        views = mvframe.read_views("plain.txt", "run").views
    assert_array_equal(views.arrays[1].toarray(), [[8, 0], [0, 0], [0, 7]])
    assert views.present[:, 1].tolist() == [True, False, True]


def test_broken_readers_stop_no_other_file():
    registry().entries.append(Entry("reader", "local", "absent", "no_such_module:Reader"))
    mvframe.register("reader", "nothing", object)
    mvframe.register("reader", "doubting", reader(recognises=lambda self, source: 1 / 0))
    assert mvframe.read_views("plain.txt", "m.txt").views.names == ["plain", "m"]


def test_a_failure_is_one_line_that_names_the_file():
    mvframe.register("reader", "marked", reader(read=lambda self, source: {}["two\nlines"]))
    with pytest.raises(
        ValueError, match=r"^m.txt is damaged, or the marked reader cannot read it: .*lines'.$"
    ):
        mvframe.read_views("m.txt")


def returning(**contents):
    return {"read": lambda self, source: Contents(**contents)}


@pytest.mark.parametrize(
    ("members", "fault"),
    [
        ({"suffixes": ".txt"}, "must be a tuple"),
        ({"suffixes": (".abc",)}, "none of its suffixes"),
        ({"recognises": lambda self, source: False}, "true of the example"),
        ({"recognises": lambda self, source: True}, "plain.txt.*false of other formats"),
        ({"read": lambda self, source: np.eye(2)}, "must return Contents"),
        (returning(tables=[Table(name="t", values=np.eye(2), ids=["x"])]), "1 ids for 2 samples"),
        (returning(tables=[Table(name="t", values=np.eye(2))], labels="arm"), "column of obs"),
    ],
)
def test_check_reader_names_the_fault(members, fault):
    check_reader("marked", "m.txt")
    with pytest.raises(AssertionError, match=fault):
        check_reader(reader(**members), "m.txt")

import h5py
import numpy as np
import pytest
import scipy.io
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse

from mvframe import read_views

RNG = np.random.default_rng(0)
A, B = RNG.normal(size=(12, 3)), RNG.normal(size=(12, 20))
Y = np.arange(12) % 3 + 1


def save_v5(path, variables):
    def convert(value):
        if not isinstance(value, list):
            return value
        cell = np.empty(len(value), dtype=object)
        for i, item in enumerate(value):
            cell[i] = item
        return cell

    scipy.io.savemat(path, {name: convert(value) for name, value in variables.items()})


def save_v73(path, variables):
    """Write the HDF5 layout of MATLAB's `save -v7.3`."""

    def store(group, name, value):
        if isinstance(value, dict):
            node = group.create_group(name)
            for field, item in value.items():
                store(node, field, item)
        elif isinstance(value, list):
            pool = group.file.require_group("#refs#")
            links = [store(pool, str(len(pool)), item).ref for item in value]
            node = group.create_dataset(name, data=[links], dtype=h5py.ref_dtype)
        elif sparse.issparse(value):
            value, node = value.tocsc(), group.create_group(name)
            node.attrs["MATLAB_sparse"] = np.uint64(value.shape[0])
            node.update(data=value.data, ir=value.indices.astype("u8"), jc=value.indptr.astype("u8"))
        elif isinstance(value, str):
            node = group.create_dataset(name, data=[[ord(letter)] for letter in value] or [0, 0], dtype="u2")
            node.attrs["MATLAB_empty"] = not value
            node.attrs["MATLAB_class"] = np.bytes_("char")
        else:
            node = group.create_dataset(name, data=np.atleast_2d(value).T)
        return node

    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            store(file, name, value)


@pytest.fixture(params=[save_v5, save_v73])
def read(request, tmp_path):
    def read(variables, /, **options):
        request.param(tmp_path / "d.mat", variables)
        return read_views(tmp_path / "d.mat", **options)

    return read


@given(
    widths=st.lists(st.integers(2, 30).filter(lambda width: width != 12), min_size=1, max_size=4),
    data=st.data(),
    in_cell=st.booleans(),
    label_name=st.sampled_from(["Y", "gt", "gnd", "truelabel"]),
)
def test_files_round_trip(read, widths, data, in_cell, label_name):
    rng = np.random.default_rng(widths)
    views = [rng.integers(0, 9, (12, width)) for width in widths]
    forms = st.sampled_from([np.uint8, np.float32, np.transpose, lambda x: sparse.csc_array(x * 1.0)])
    stored = [data.draw(forms)(view) for view in views]
    variables = {"X": stored} if in_cell else {f"v{i}": view for i, view in enumerate(stored)}
    found = read({**variables, label_name: Y})
    assert_array_equal(found.labels, Y)
    for array, view, original in zip(found.views.arrays, views, stored, strict=True):
        assert sparse.issparse(array) == sparse.issparse(original)
        assert_array_equal(array.toarray() if sparse.issparse(array) else array, view)


@pytest.mark.parametrize(
    ("variables", "options", "labels"),
    [
        ({"X": [A, B], "truth": [Y, Y]}, {}, Y),
        ({"X": [A, B], "Y": np.eye(3)[Y - 1]}, {}, Y - 1),
        ({"a": A, "b": B, "Y": np.eye(3)[Y - 1], "gnd": Y}, {}, Y),
        ({"X": [A, B], "y": [f"kind {k}" for k in Y]}, {}, [f"kind {k}" for k in Y]),
        ({"X": [A, B], "species": Y}, {}, Y),
        ({"data": {"a": A, "b": B, "y": Y}}, {}, Y),
        ({"X": [A, B], "a": A, "b": B, "y": Y, "title": "demo"}, {}, Y),
        ({"a": A, "b": B, "y": Y, "folds": np.ones((12, 5))}, {}, Y),
        ({"X": [A.T, B.T]}, {}, None),
        ({"X1": A[:, :2], "X2": A[:, 2:], "X3": B, "y": Y}, {}, Y),
        ({"X": A, "Y": B}, {}, None),
        ({"X": [A, B], "y": Y, "y2": Y % 2}, {"labels": "y2"}, Y % 2),
        ({"p": [B, A], "q": [A, B], "y": Y}, {"variables": "q"}, Y),
        ({"b": B, "c": B, "a": A}, {"variables": ["a", "b"]}, None),
    ],
)
def test_layouts(read, variables, options, labels):
    found = read(variables, **options)
    assert_array_equal(np.hstack(found.views.arrays), np.hstack([A, B]))
    assert_array_equal(found.labels, labels)


def test_ids_and_view_names_are_kept(read):
    ids = [f"s{i}" for i in range(12)]
    views = read({"X": [A.T, B.T], "ids": ids, "view_names": ["colour", "shape"]}).views
    assert (list(views.index), views.names) == (ids, ["colour", "shape"])


@pytest.mark.parametrize("name", ["ind", "W"])
@pytest.mark.parametrize("form", [np.asarray, np.transpose, lambda mask: 1 - mask])
def test_a_mask_of_empty_rows_sets_present(read, name, form):
    mask = np.ones((12, 2))
    mask[[1, 4], 0] = mask[7, 1] = 0
    views = read({"a": A * mask[:, :1], "b": (B * mask[:, 1:]).T, name: form(mask), "y": Y}).views
    assert_array_equal(views.present, mask)


def test_a_mask_that_disagrees_with_the_data_is_only_noted(read):
    found = read({"X": [A, B], "mask": np.eye(2)[Y % 2], "y": Y})
    assert found.views.present.all()
    assert any("mask is not used" in note for note in found.notes)


def test_equal_shapes_without_labels_need_an_option(read):
    with pytest.raises(ValueError, match="nothing says which side"):
        assert len(read({"X": [B, B]}).views) == 12
    assert len(read({"X": [B, B]}, orientation="columns").views) == 20


def test_a_matrix_that_does_not_fit_is_left_out_with_a_warning(read):
    with pytest.warns(UserWarning, match=r"Left out c \(11 x 3\)"):
        assert read({"a": A, "b": B, "c": A[1:], "y": Y}).views.names == ["a", "b"]


@pytest.mark.parametrize(
    ("variables", "options", "message"),
    [
        ({"a": A[1:], "b": A[2:], "y": Y}, {}, r"12 labels.*a \(11 x 3\), b \(10 x 3\)"),
        ({"a": A[1:], "b": A[2:]}, {}, r"a \(11 x 3\), b \(10 x 3\).*orientation="),
        ({"X": [A, B], "y": Y, "y2": Y % 2}, {}, "y or y2.*labels="),
        ({"p": [A, B], "q": [A, B]}, {}, "which cell array.*variables="),
        ({"X": [A, B]}, {"variables": "Z"}, "has no 'Z'.*can name: X"),
        ({"X": [A, B], "y": Y}, {"labels": "z"}, "no file, variable or column"),
        ({"X": [A.T, B.T], "y": Y}, {"orientation": "rows"}, "rows differ"),
        ({"a": A, "b": B}, {"labels": "b"}, "neither a vector"),
        ({"title": "demo"}, {}, "title"),
    ],
)
def test_unsafe_guesses_are_refused(read, variables, options, message):
    with pytest.raises(ValueError, match=message):
        read(variables, **options)


@pytest.mark.parametrize("save", [save_v5, save_v73])
@pytest.mark.parametrize("size", [0, 50, 700])
def test_a_truncated_file_is_named(tmp_path, save, size):
    path = tmp_path / "d.mat"
    save(path, {"X": [A, B]})
    path.write_bytes(path.read_bytes()[:size])
    with pytest.raises(ValueError, match="d.mat is damaged"):
        read_views(path)


def test_bytes_after_the_last_variable_are_ignored(tmp_path):
    save_v5(path := tmp_path / "m.mat", {"X": [A, B], "y": Y})
    path.write_bytes(path.read_bytes() + b"left over by a download")
    with pytest.warns(UserWarning, match="ignored 23 bytes"):
        assert_array_equal(read_views(path).labels, Y)


def test_an_empty_text_label_is_no_label(read):
    assert read({"X": [A, B], "y": ["u", "", "v"] * 4}).labels.tolist() == ["u", None, "v"] * 4


@pytest.mark.parametrize("name", ["classes", "label_names", "labels"])
def test_a_list_of_class_names_is_not_the_labels(read, name):
    assert_array_equal(read({"X": [A, B], name: ["cat", "dog", "horse"], "y": Y}).labels, Y)


def test_whole_numbers_as_ids_are_spelled_as_in_a_table(tmp_path):
    save_v5(tmp_path / "m.mat", {"X": [A, B], "id": np.arange(12.0) + 1})
    assert list(read_views(tmp_path / "m.mat").views.index[:2]) == ["1", "2"]


def test_stacks_of_images_are_refused_with_their_shapes(tmp_path):
    save_v5(tmp_path / "m.mat", {"X": [np.ones((4, 4, 12))] * 2, "y": Y})
    with pytest.raises(ValueError, match="4 x 4 x 12"):
        read_views(tmp_path / "m.mat")


@pytest.mark.parametrize("variables", [{"a": A, "L": np.eye(3)[Y - 1]}, {"X": [A, Y[:, None]]}])
def test_a_view_that_looks_like_labels_is_warned_of(tmp_path, variables):
    save_v5(tmp_path / "m.mat", variables)
    with pytest.warns(UserWarning, match="(L|X2) is taken as a view, but looks like labels"):
        read_views(tmp_path / "m.mat")


@pytest.mark.parametrize(
    "pattern", ["{name}_{part}", "{name}{Part}", "{part}_{name}", "{name}_{short}", "{part}.{name}"]
)
def test_training_and_test_sets_are_never_mixed(tmp_path, pattern):
    def spelled(name, part):
        return pattern.format(name=name, part=part, Part=part.title(), short=part[:2])

    # Labels that group the samples alike, so that they do not conflict.
    sets = {"train": (A, B, Y), "test": (A + 1, B + 1, 4 - Y)}
    variables = {
        spelled(name, part): value for part in sets for name, value in zip("aby", sets[part], strict=True)
    }
    np.savez(path := tmp_path / "d.npz", **variables)
    with pytest.raises(ValueError, match="different samples.*variables="):
        read_views(path)
    for options in (
        {"variables": [spelled(name, "test") for name in "ab"]},
        {"labels": spelled("y", "test")},
    ):
        found = read_views(path, **options)
        assert_array_equal(np.hstack(found.views.arrays), np.hstack([A, B]) + 1)
        assert_array_equal(found.labels, 4 - Y)


def test_words_that_only_contain_train_or_test_are_views(read):
    found = read({"intestine": B, "strain": A, "testis": B, "is_train": Y % 2})
    assert (found.views.names, found.labels) == (["intestine", "strain", "testis"], None)


def test_items_of_a_cell_array_can_be_named(read):
    assert read({"X": [A, B, A], "y": Y}, variables=["X3", "X2"]).views.names == ["X3", "X2"]
    found = read({"X": [A, B, Y[:, None]]}, labels="X3")
    assert found.views.names == ["X1", "X2"]
    assert_array_equal(found.labels, Y)


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("listed", [True, False])
def test_row_numbers_in_a_cell_array_set_present(read, first, listed):
    mask = np.ones((12, 2), bool)
    mask[[0, 4], 0] = mask[[7, 11], 1] = False
    index = [np.flatnonzero(has == listed) + first for has in mask.T]
    assert_array_equal(
        read({"X": [A * mask[:, :1], B * mask[:, 1:]], "index": index, "y": Y}).views.present, mask
    )


def test_a_mask_still_holds_for_a_choice_of_views(read):
    mask = 1 - np.eye(12, 3)
    variables = {name: B * mask[:, [v]] for v, name in enumerate("abc")} | {"ind": mask, "y": Y}
    assert_array_equal(read(variables, variables=["c", "a"]).views.present, mask[:, [2, 0]])


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        (
            {"a": A, "b": B, "W": 1 - np.eye(12, 2), "y": Y},
            "W is taken as a view, but looks like a presence mask",
        ),
        ({"a": A, "LAll": B > 0}, "LAll is taken as a view, but looks like labels"),
        ({"a": A, "L": np.eye(3)[Y - 1]}, "L is taken as a view, but looks like labels"),
    ],
)
def test_doubtful_views_are_warned_of(tmp_path, variables, message):
    np.savez(tmp_path / "d.npz", **variables)
    with pytest.warns(UserWarning, match=message):
        read_views(tmp_path / "d.npz")

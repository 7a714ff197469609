import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from mvframe import read_views

pytest.importorskip("skimage")

from PIL import Image

from mvframe_datasets import descriptors

WIDTHS = {"gsi": 1024, "lbp": 531, "edh": 288, "hog": 900, "gist": 512, "msd": 72}
ROW, COLUMN = np.indices((96, 96))


def rgb(grey):
    return np.repeat(grey[..., None], 3, axis=2).astype(float)


def save(path, image):
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(np.uint8(255 * image)).save(path)


def test_grey_levels_are_block_means():
    expected = np.tile(np.arange(1, 96, 3) / 96, 32)
    assert_allclose(descriptors.grey_intensity(rgb(COLUMN / 96)), expected)


def test_a_ramp_has_one_binary_pattern_away_from_the_border():
    cells = descriptors.local_binary_patterns(rgb(COLUMN / 96)).reshape(9, 59)
    assert_allclose(cells.sum(axis=1), 1)
    assert cells[4].max() == 1


@pytest.mark.parametrize("degrees", [0, 30, 90, 140])
def test_edge_directions_find_the_angle_of_a_ramp(degrees):
    angle = np.radians(degrees)
    cells = descriptors.edge_directions(rgb(COLUMN * np.cos(angle) + ROW * np.sin(angle)) / 200)
    assert (cells.reshape(16, 18).argmax(axis=1) == degrees // 10).all()


@pytest.mark.parametrize(("scale", "direction"), [(0, 0), (1, 2), (2, 4), (1, 7)])
def test_gist_peaks_at_the_frequency_and_direction_of_a_grating(scale, direction):
    along = COLUMN * np.cos(np.pi * direction / 8) + ROW * np.sin(np.pi * direction / 8)
    energy = descriptors.gist(rgb(0.5 + 0.5 * np.sin(2 * np.pi * 0.3 / 2**scale * along)))
    assert energy.reshape(32, 16).sum(axis=1).argmax() == 8 * scale + direction


def test_micro_structure_counts_neighbours_of_the_same_colour():
    red = np.zeros((96, 96, 3)) + np.array([1, 0, 0])
    assert_allclose(descriptors.micro_structure(red), np.eye(72)[8])
    # In stripes one pixel wide, only the neighbours above and below match: 2 of 8.
    assert_allclose(descriptors.micro_structure(rgb(COLUMN % 2))[[0, 2]], 0.25)


@pytest.mark.parametrize("name", WIDTHS)
def test_a_blank_image_gives_finite_values(name):
    assert np.isfinite(descriptors.DESCRIPTORS[name](np.zeros((96, 96, 3)))).all()


@pytest.mark.parametrize("mode", ["L", "P", "RGBA", "I;16"])
def test_pixel_formats_load_alike(tmp_path, mode):
    grey = np.uint8(2 * COLUMN)
    image = (
        Image.fromarray(grey.astype("u2") * 257) if mode == "I;16" else Image.fromarray(grey).convert(mode)
    )
    image.save(tmp_path / "a.png")
    assert_allclose(descriptors.load_image(tmp_path / "a.png"), rgb(grey / 255))


def test_subfolders_are_classes_that_every_descriptor_separates(tmp_path):
    rng = np.random.default_rng(0)
    for name, axis, colour in (("level", ROW, (1, 0.2, 0.2)), ("upright é", COLUMN, (0.2, 1, 0.2))):
        for i in range(3):
            stripes = 0.5 + 0.4 * np.sin(axis / 2) + rng.uniform(-0.05, 0.05, axis.shape)
            save(tmp_path / name / f"{i}.PNG", (rgb(stripes) * colour)[: 96 - i])
    (tmp_path / "level" / "._0.png").write_text("left by an archiver")
    data = read_views(tmp_path)
    assert dict(zip(data.views.names, [x.shape[1] for x in data.views.arrays], strict=True)) == WIDTHS
    assert list(data.views.index[2:4]) == ["level/2.PNG", "upright é/0.PNG"]
    assert data.labels.tolist() == ["level"] * 3 + ["upright é"] * 3
    for view in data.views.arrays:
        assert cross_val_score(KNeighborsClassifier(1), view, data.labels, cv=3).min() == 1


def test_a_flat_folder_has_labels_only_from_a_file(tmp_path):
    for name in "abc":
        save(tmp_path / f"{name}.jpg", rgb(ROW / 96))
    (tmp_path / "kinds.csv").write_text("file,kind\nc.jpg,2\na.jpg,1\nb.jpg,1\n")
    data = read_views(tmp_path, variables=["msd", "hog"])
    assert (data.views.names, data.labels) == (["msd", "hog"], None)
    assert read_views(tmp_path, labels=tmp_path / "kinds.csv").labels.tolist() == [1, 1, 2]


def test_an_empty_folder_and_a_damaged_image_are_named(tmp_path):
    with pytest.raises(ValueError, match="holds no"):
        read_views(tmp_path)
    (tmp_path / "a.png").write_text("not an image")
    with pytest.raises(ValueError, match="Cannot read the image.*a.png"):
        read_views(tmp_path)

"""Links and coordinates in the forms in which researchers keep them."""

import numpy as np
import pandas as pd
import pytest
import scipy.io
from scipy import sparse

from mvframe import Views, read_views

pytestmark = pytest.mark.filterwarnings("error")
N = 20
IDS = [f"{i:03}" for i in range(N)]
RNG = np.random.default_rng(0)
X, XY = RNG.standard_normal((N, 4)), RNG.random((N, 2))
CHAIN = np.eye(N, k=1)
NEAR = Views([X], coordinates=XY).links["spatial"].toarray()


@pytest.fixture
def genes(tmp_path):
    pd.DataFrame(X, pd.Index(IDS, name="id"), list("abcd")).to_csv(tmp_path / "genes.csv")
    return tmp_path / "genes.csv"


@pytest.mark.parametrize(
    ("name", "top", "line"),
    [
        ("net.csv", "from,to\n", "{},{}"),
        ("net.tsv", "", "{}\t{}\t1.0"),
        ("net.edges", "# a chain\n", "{} {}"),
    ],
)
def test_a_list_of_pairs(genes, name, top, line):
    file = genes.with_name(name)
    file.write_text(top + "\n".join(map(line.format, IDS, IDS[1:])))
    views = read_views(genes.parent, links=file).views
    assert views.names == ["genes"]
    np.testing.assert_array_equal(views.links["net"].toarray(), CHAIN)


def test_a_square_table_in_another_order(genes):
    pd.DataFrame(CHAIN, IDS, IDS).iloc[::-1].to_csv(file := genes.with_name("net.csv"))
    np.testing.assert_array_equal(read_views(genes, links=file).views.links["net"].toarray(), CHAIN)


@pytest.mark.parametrize("suffix", [".mat", ".npz"])
def test_variables_beside_the_views_are_no_views(tmp_path, suffix):
    file, variables = (
        tmp_path / f"data{suffix}",
        {"genes": X, "cites": CHAIN, "xy": XY, "y": np.arange(N) % 2},
    )
    if suffix == ".mat":
        scipy.io.savemat(file, variables | {"cites": sparse.csc_array(CHAIN), "xy": XY.T})
    else:
        np.savez(file, **variables)
    views = read_views(file, links="cites", coordinates="xy").views
    assert views.names == ["genes"]
    np.testing.assert_array_equal(views.links["cites"].toarray(), CHAIN)
    np.testing.assert_array_equal(views.links["spatial"].toarray(), NEAR)
    with pytest.raises(ValueError, match="Cannot read links='cited'.*can name.*cites"):
        read_views(file, links="cited")


def test_coordinates_from_a_table_or_from_obs(genes):
    cells = pd.DataFrame({"id": IDS, "x": XY[:, 0], "y": XY[:, 1]})[::-1]
    cells.to_csv(plain := genes.with_name("xy.csv"), index=False)
    cells.assign(site="a").to_csv(facts := genes.with_name("cells.csv"), index=False)
    for options in (
        {"coordinates": plain},
        {"coordinates": f"{facts}:x,y"},
        {"coordinates": "x,y", "obs": facts},
    ):
        np.testing.assert_allclose(read_views(genes, **options).views.coordinates, XY)
    with pytest.raises(ValueError, match="the column 'site' is not"):
        read_views(genes, coordinates=facts)

"""--batch, --links, --coordinates and --impute model, from a fit to its saved model."""

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score as ari

from samples import make_views


def test_a_fit_and_its_model_use_the_batches_and_the_positions(run, refused):
    (x,), y = make_views(120, (12,))
    rng = np.random.default_rng(0)
    site, ids = rng.integers(2, size=120), pd.Index([f"cell{i}" for i in range(120)], name="id")
    x = x + 9 * site[:, None]
    x[3, 4] = np.nan
    pd.DataFrame(x, ids).add_prefix("gene").to_csv("genes.csv")
    pd.DataFrame({"site": site, "x": y + rng.random(120), "y": rng.random(120)}, ids).to_csv("cells.csv")
    reading = "genes.csv --obs cells.csv --coordinates x,y"

    fitted = run(f"cluster {reading} --batch site --impute model --n-clusters 3 --save-model m.mvf")
    assert ari(y, fitted.table()["cluster"]) > 0.9
    assert "Scaling of genes: standard (it has negative values)." in fitted.stderr
    assert "2 batches, by site" in fitted.stderr
    assert "Link weights: spatial 1.00" in fitted.stderr
    assert ari(fitted.table()["cluster"], run(f"apply m.mvf {reading}").table()["cluster"]) > 0.95
    assert "--obs" in refused("apply m.mvf genes.csv")
    assert "cells.csv" in refused("embed genes.csv --coordinates cells.csv:x,y -o cells.csv")

"""The defaults on studies that mislead: coins for labels, and a cohort from another platform."""

import numpy as np
import pandas as pd
from scipy.stats import zscore

import mvframe
from common import run_parts, show
from mvframe.plugin import held_out, resampling_of

# Subjects, samples of each, their noise, and whether obs names the subject.
DESIGNS = {
    "20 samples of noise": (20, 1, 0, False),
    "subjects": (20, 6, 1, True),
    "replicates": (40, 3, 0.3, False),
    "copies": (50, 2, 0, False),
}


def coins(folder):
    def confidence(model, views):
        return pd.DataFrame(
            {"class": model.predict(views), "sure": model.predict_proba(views).max(axis=1) > 0.9}
        )

    def once(seed, n, times, noise, is_named):
        rng = np.random.default_rng(seed)
        subject = rng.permutation(np.arange(n).repeat(times))
        y = rng.permutation(np.arange(n) % 2)[subject]
        arrays = [rng.normal(size=(n, w))[subject] + noise * rng.normal(size=(len(y), w)) for w in (60, 25)]
        views = mvframe.Views(arrays, obs={"patient": subject} if is_named else None)
        model = mvframe.build("stack", random_state=0).fit(views, y)
        found = held_out(model, views, y, resampling_of(views, y=y).folds(5, rng, y), confidence)
        scores = {"cross-validated": np.mean(found["class"] == y), "above 0.9": found["sure"].mean()}
        return model.view_worth_.mean().to_dict() | scores

    means = {
        name: pd.DataFrame([once(seed, *own) for seed in range(20)]).mean() for name, own in DESIGNS.items()
    }
    show("Coins for labels, % (chance is 50)", 100 * pd.DataFrame(means).T)


def platform(folder):
    views = mvframe.read_views(folder / "files/TCGA_LGG_csv").views
    views = views[np.random.default_rng(0).permutation(len(views))]
    y = mvframe.build("slesl", n_clusters=3, random_state=0).fit_predict(views)
    model, test = mvframe.build("stack", random_state=0).fit(views[:255], y[:255]), views[255:]
    changes = {"untouched": lambda x: x, "z-scored": zscore, "1.5 x + 1": lambda x: 1.5 * x + 1}

    def accuracy(change, align_scale):
        changed = dict(zip(test.names, map(change, test.arrays), strict=True))
        try:
            return 100 * model.set_params(align_scale=align_scale).score(changed, y[255:])
        except ValueError:
            return np.nan

    table = {
        name: {str(own): accuracy(change, own) for own in (None, False, True)}
        for name, change in changes.items()
    }
    show("Accuracy by align_scale; NaN is a refusal", pd.DataFrame(table).T)


if __name__ == "__main__":
    run_parts(__doc__, coins, platform)

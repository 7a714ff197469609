"""How often each test finds what is not there: the share of p-values under 0.05 in simulated studies."""

import warnings

import numpy as np
import pandas as pd

import mvframe
from common import show
from mvframe import explain

WIDTH, SET_SIZE = 400, 20
SETS = {f"set {k}": [f"f{k * SET_SIZE + j}" for j in range(SET_SIZE)] for k in range(WIDTH // SET_SIZE)}
#: The number of samples of each subject, and how `arm` is dealt out.
DESIGNS = {
    "3 against 3": ([1] * 6, "subject"),
    "40 samples": ([1] * 40, "subject"),
    "20 subjects x 6": ([6] * 20, "subject"),
    "20 subjects x 1 to 10": ([*range(1, 11)] * 2, "subject"),
    "8 subjects x 4, both arms": ([4] * 8, "sample"),
    "10 pairs, 10 single": ([2] * 10 + [1] * 10, "sample"),
}


def study(sizes, dealt, rng, depth=None):
    """Two unrelated views. The features of a set correlate, and so do the samples of a subject, to any degree."""
    subject = np.repeat(np.arange(len(sizes)), sizes)
    arm = rng.permutation(len(sizes))[subject] % 2 if dealt == "subject" else np.arange(len(subject)) % 2

    def correlated(n):
        return rng.normal(size=(n, WIDTH)) + 0.7 * rng.normal(size=(n, len(SETS))).repeat(SET_SIZE, axis=1)

    def view():
        x = correlated(len(subject)) + rng.uniform(0, 2, WIDTH) * correlated(len(sizes))[subject]
        if depth:  # and one arm is sequenced twice as deeply
            scale = depth * rng.lognormal(0, 0.3, len(arm)) * (1 + arm)
            x = rng.poisson(scale[:, None] * np.exp(0.3 * x + rng.normal(0, 1.5, WIDTH)))
        return pd.DataFrame(x).add_prefix("f")

    obs = {"id": subject, "arm": np.array(["a", "b"])[arm], "age": rng.normal(size=len(sizes))[subject]}
    obs |= {
        "days": rng.exponential(size=len(sizes))[subject],
        "died": (rng.random(len(sizes)) < 0.7)[subject],
    }
    return mvframe.Views({"rna": view(), "lipid": view()}, obs=obs)


def p_values(views):
    differences = explain.differences(views, "arm", groups="id")
    return {
        "differences": differences["p"],
        "slopes": explain.differences(views, "age", groups="id")["p"],
        "enrichment": explain.enrichment(differences, views, SETS)["p"],
        "pairs": explain.feature_pairs(views, "rna", "lipid", groups="id")["p"],
    }


def of_a_model(sizes, rng, draws=200):
    """The facts are drawn anew for the same clusters."""
    views, found = study(sizes, "subject", rng), []
    model = mvframe.build("snf", n_clusters=3, random_state=0).fit(views)
    for _ in range(draws):
        views.obs = study(sizes, "subject", rng).obs
        tests = explain.associations(model, views, groups="id").query("column != 'id'")
        log_rank = explain.survival(model, views, time="days", event="died", groups="id")
        found.append(
            {
                "associations": tests["p"],
                "log-rank": [log_rank.p],
                "Cox": log_rank.hazard_ratios["p"].dropna(),
            }
        )
    return found


def false_share(found):
    return {test: 100 * np.mean(np.concatenate([own[test] for own in found]) < 0.05) for test in found[0]}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    rng, rows = np.random.default_rng(0), {}
    for name, design in DESIGNS.items():
        rows[name] = false_share([p_values(study(*design, rng)) for _ in range(25)])
    for name, sizes, depth in [
        ("deep counts", [1] * 12, 100),
        ("shallow counts", [1] * 200, 0.1),
        ("cells of 12", [30] * 12, 0.1),
    ]:
        rows[name] = false_share([p_values(study(sizes, "subject", rng, depth)) for _ in range(10)])
    show("% of p-values under 0.05", pd.DataFrame(rows).T)
    show(
        "Of a model",
        pd.DataFrame({name: false_share(of_a_model(DESIGNS[name][0], rng)) for name in list(DESIGNS)[2:4]}).T,
    )

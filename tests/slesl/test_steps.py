"""SLESL's steps against the mathematics, stated densely."""

from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.linalg import norm, svd
from numpy.testing import assert_allclose
from scipy import linalg, optimize

import mvframe
from mvframe.parts.registry import registry
from mvframe.plugin import Lesson
from mvframe_slesl.problem import SelfExpressionProblem
from mvframe_slesl.solver import lemma_one
from samples import make_views


def part(kind, name):
    return registry().find(kind, f"slesl.{name}")()


SEEDS = st.integers(0, 999)
SCALES = st.integers(-8, 8).map(lambda power: 10.0**power)
pytestmark = pytest.mark.filterwarnings("ignore:fusion='tsvd'")


def lemma_by_bracketing(h, s, tau):
    if norm(h / s) <= 1 / tau:
        return 0 * h
    t = optimize.brentq(
        lambda t: norm(s * h / (t + s**2)) - 1 / tau, 0, tau * norm(s * h), xtol=1e-300, maxiter=999
    )
    return h * t / (t + s**2)


@pytest.mark.parametrize("spread", [0, 1, 6])
@given(SEEDS, SCALES, SCALES, SCALES, st.integers(1, 6))
def test_lemma_one_is_optimal(spread, seed, h_scale, s_scale, tau, d):
    rng = np.random.default_rng(seed)
    h, s = h_scale * rng.standard_normal(d), s_scale * 10 ** rng.uniform(-spread, spread, d)
    (p,) = lemma_one(h[None], s, tau)
    if p.any():
        assert_allclose(s**2 * p / norm(s * p) / tau + p, h, rtol=1e-7)
    else:
        assert norm(tau * h / s) <= 1 + 1e-12  # zero is in the subdifferential

    def objective(x):
        return norm(s * x) + tau / 2 * norm(x - h) ** 2

    generic = optimize.minimize(
        lambda x: objective(x * h) / objective(0 * h), np.full(d, 0.5), method="Nelder-Mead"
    )
    assert objective(p) <= objective(generic.x * h) * (1 + 1e-9)


@pytest.mark.parametrize("fusion", [part("fusion", name) for name in ("tensor", "tsvd", "none")], ids=repr)
@given(SEEDS, st.integers(1, 4), st.integers(3, 8), st.integers(1, 8), st.floats(0.001, 3))
def test_each_prox_is_optimal_and_non_expansive(fusion, seed, m, n, rank, step):
    rng = np.random.default_rng(seed)
    a, b = rng.standard_normal((2, m, n, rank))
    best = fusion.prox(a, step)
    assert norm(best - fusion.prox(b, step)) <= norm(a - b) + 1e-9
    # Optimal exactly when a - best is a subgradient of step * value at best.
    for other in (0 * a, a, 2 * best, best + 1e-3 * b, best - 1e-3 * b):
        assert step * (fusion.value(other) - fusion.value(best)) >= np.vdot(a - best, other - best) - 1e-6


@given(SEEDS)
def test_for_two_views_the_tensor_norm_is_the_t_svd_along_the_views(seed):
    graphs = np.random.default_rng(seed).standard_normal((2, 5, 5))
    assert part("fusion", "tensor").value(graphs) == pytest.approx(
        svd(np.fft.fft(graphs, axis=0, norm="ortho")).S.sum()
    )


def shrink(x, threshold):
    u, s, vt = svd(x, full_matrices=False)
    return u * np.maximum(s - threshold, 0) @ vt


def dense_iterates(factors, strengths, present, rho, gamma):
    m, n = len(factors), len(present)
    fused, dual = np.zeros((2, m, n, n))
    while True:
        graphs = (fused - dual) / 2
        for z, u, s, has in zip(graphs, factors, strengths, present.T, strict=True):
            h = u.T @ (np.eye(n) - z)
            z += u @ (h - np.column_stack([lemma_by_bracketing(column, s, 2 * rho) for column in h.T])) * has
        graphs = 1.4 * graphs - 0.4 * fused  # over-relaxation
        mean = (graphs + dual).mean(axis=0)
        differences = shrink(np.hstack(graphs + dual - mean), gamma * np.sqrt(m - 1) / rho)
        fused = shrink(mean, gamma / (rho * np.sqrt(m))) + np.array(np.hsplit(differences, m))
        dual = dual + graphs - fused
        yield fused


@given(
    SEEDS, st.integers(8, 15), st.lists(st.integers(1, 3), min_size=1, max_size=3), st.sampled_from([0, 0.2])
)
def test_compressed_iterates_equal_dense_ones(seed, n, widths, absent):
    rng = np.random.default_rng(seed)
    present = (rng.random((n, len(widths))) >= absent) | (np.arange(n) < 3)[:, None]
    factors, strengths, _ = zip(
        *(
            svd(rng.standard_normal((n, d)) * has[:, None], False)
            for d, has in zip(widths, present.T, strict=True)
        ),
        strict=True,
    )
    basis = linalg.orth(np.hstack(factors))
    problem = SelfExpressionProblem(
        factors=factors,
        strengths=strengths,
        basis=basis,
        present=present,
        rho=8.0,
        gamma=0.5,
        fusion=part("fusion", "tensor"),
    )
    expected = dense_iterates(factors, strengths, present, 8.0, 0.5)
    for step, graphs in islice(zip(part("solver", "admm").steps(problem), expected, strict=True), 5):
        assert_allclose(basis @ step.state["codes"].mT, graphs, atol=1e-7)


@pytest.mark.parametrize(
    ("pace", "expected"),
    [
        (part("pace", "logistic"), 1 / (1 + np.exp([-3, -1, 0, 1, 3]))),
        (part("pace", "hard"), [1, 1, 1, 0, 0]),
        (part("pace", "linear"), [1, 0.75, 0.5, 0.25, 0]),
        (part("pace", "mixture"), [1, 1, 1 / 3, 1 / 9, 0]),
        (part("pace", "none"), [1] * 5),
    ],
)
@given(losses=st.lists(st.floats(-1e12, 1e12), min_size=2).map(np.sort), age=st.floats(0.01, 99))
def test_paces(pace, expected, losses, age):
    assert_allclose(pace.weigh_samples(Lesson(losses=np.array([-1.0, 1, 2, 3, 5]), age=2)), expected)
    weights = pace.weigh_samples(Lesson(losses=losses, age=age))
    assert ((weights >= 0) & (weights <= 1)).all()
    assert (np.diff(weights) <= 1e-12).all()
    assert (pace.weigh_samples(Lesson(losses=losses, age=2 * age)) >= weights - 1e-12).all()


def test_the_affinity_weighs_neighbours_by_their_lead():
    model = mvframe.build("slesl", n_clusters=3, n_neighbors=4).fit(make_views(n=30, noise=3)[0])
    z = model.embedding_
    cosines = z @ z.T - 9 * np.eye(30)
    leads = np.maximum(cosines - np.sort(cosines)[:, [-5]], 0)
    leads /= leads.sum(axis=1, keepdims=True)
    assert_allclose(model.affinity_.toarray(), (leads + leads.T) / 2, atol=1e-5)

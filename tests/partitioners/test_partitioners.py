import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import normalize

import mvframe
from mvframe.partitioners.algorithms import Leiden
from mvframe.partitioners.boundaries import leakiest_pair, moved_to_gaps
from mvframe.parts.registry import registry
from mvframe.plugin import PartitionProblem, partition


def blobs(sizes, noise=0.15):
    rng = np.random.default_rng(0)
    y = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    points = normalize(np.eye(8)[y] + noise * rng.standard_normal((len(y), 8)))
    links = sparse.csr_array(kneighbors_graph(points, 12))
    return PartitionProblem(embedding=points, affinity=links + links.T, n_clusters=len(sizes), rng=rng), y


@pytest.mark.parametrize("name", mvframe.available("partitioner"))
def test_planted_clusters_come_back_by_falling_size(name):
    problem, y = blobs([80, 50, 30], noise=0.2)
    assert np.mean(partition(registry().find("partitioner", name)(), problem) == y) > 0.98


def test_a_large_graph_keeps_a_cluster_of_one_in_a_hundred():
    problem, y = blobs([2500, 900, 560, 40])
    assert adjusted_rand_score(y, partition(registry().find("partitioner", "consensus")(), problem)) > 0.99


def test_a_halved_class_is_joined_and_two_small_ones_are_parted():
    problem, y = blobs([200, 20, 20])
    wrong = np.where(y > 0, 2, problem.embedding[:, 7] > 0)
    assert adjusted_rand_score(y, moved_to_gaps(problem.affinity, wrong, problem.rng)) == 1


def test_a_narrow_gap_gives_way_to_a_far_wider_one():
    kind = np.repeat(np.arange(3), 20)
    between = np.array([[1, 0.01, 0.001], [0.01, 1, 0.001], [0.001, 0.001, 1]])
    is_linked = np.indices((60, 60)).sum(axis=0) % 3 > 0  # with loops
    links = sparse.csr_array(between[kind][:, kind] * is_linked)
    moved = moved_to_gaps(links, (kind > 0).astype(int), np.random.default_rng(0))
    assert adjusted_rand_score(kind == 2, moved) == 1


def test_a_knot_of_near_copies_does_not_take_a_cluster():
    problem, y = blobs([1400, 16])
    halves = (problem.embedding[:, 7] > 0).astype(int)
    halves[y == 1] = 0
    assert adjusted_rand_score(halves, moved_to_gaps(problem.affinity, halves, problem.rng)) == 1


def test_the_leak_by_hand():
    links = sparse.csr_array(np.array([[0, 3, 0, 0], [3, 0, 1, 0], [0, 1, 0, 2], [0, 0, 2, 0]], float))
    assert leakiest_pair(links, np.array([0, 0, 1, 1])) == (pytest.approx(1 / 7 + 1 / 5), 0, 1)


def test_a_higher_resolution_gives_more_clusters():
    problem, _ = blobs([80, 50, 30])
    low, high = (partition(Leiden(resolution=value), problem).max() + 1 for value in (0.2, 5))
    assert low == 3 < high

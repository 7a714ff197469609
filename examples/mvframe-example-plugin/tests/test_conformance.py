import numpy as np
import pytest
from hypothesis import given, settings

import mvframe
from mvframe.testing import (
    check_graph,
    check_kernel,
    check_method,
    check_partitioner,
    check_scaler,
    multiview,
)


def test_graph():
    check_graph("mutual")


def test_kernel():
    check_kernel("cauchy")


def test_scaler():
    check_scaler("log_ratio")


def test_partitioner():
    check_partitioner("communities")


@pytest.mark.parametrize("method", ["balanced_pca", "bayes", "centroids", "cox", "nmf", "trend", "ward"])
def test_method(method):
    check_method(method)


@settings(deadline=None, derandomize=True, max_examples=25)
@given(multiview(sparse=True))
def test_the_embedding_is_centred(views):
    embedding = mvframe.build("balanced_pca").fit_transform(views)
    np.testing.assert_allclose(embedding.mean(axis=0), 0, atol=1e-5)

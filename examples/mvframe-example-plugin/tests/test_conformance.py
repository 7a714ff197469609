import numpy as np
from hypothesis import given, settings

import mvframe
from mvframe.testing import check_graph, check_kernel, check_method, multiview


def test_graph():
    check_graph("mutual")


def test_kernel():
    check_kernel("cauchy")


def test_method():
    check_method("balanced_pca")


@settings(deadline=None, derandomize=True, max_examples=25)
@given(multiview(sparse=True))
def test_the_embedding_is_centred(views):
    embedding = mvframe.build("balanced_pca").fit_transform(views)
    np.testing.assert_allclose(embedding.mean(axis=0), 0, atol=1e-5)

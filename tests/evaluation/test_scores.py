import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
from sklearn.model_selection import LeaveOneOut, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from mvframe.evaluation import clustering_scores, neighbor_accuracy


def test_clustering_scores_by_hand():
    y, clusters = list("aaaabbc"), [5, 5, 1, 1, 0, 0, 0]
    assert clustering_scores(y, clusters) == pytest.approx(
        {
            "accuracy": 4 / 7,
            "purity": 6 / 7,
            "nmi": normalized_mutual_info_score(y, clusters),
            "ari": adjusted_rand_score(y, clusters),
        }
    )


@pytest.mark.parametrize(
    "y", [["a", None, "b", "a", "b"], ["a", np.nan, "b", "a", "b"], np.array([1, np.nan, 2, 1, 2])]
)
def test_samples_without_a_label_are_skipped(y):
    assert set(clustering_scores(y, [0, 0, 1, 0, 1]).values()) == {1}
    assert neighbor_accuracy([[0], [0.1], [5], [1], [6]], y) == 1


def test_neighbor_accuracy_is_leave_one_out(views, classes):
    expected = cross_val_score(KNeighborsClassifier(1), views["faint"], classes, cv=LeaveOneOut()).mean()
    assert 0.4 < expected < 1
    assert neighbor_accuracy(views["faint"], classes) == pytest.approx(expected)


def test_a_sample_is_never_its_own_neighbour_and_sorted_ties_do_not_help():
    assert neighbor_accuracy([[0], [0], [1], [1]], list("abab")) == 0
    assert neighbor_accuracy(np.zeros((3000, 2)), np.repeat([0, 1], 1500)) == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize(
    "score", [lambda y: clustering_scores(y, [0, 1, 1]), lambda y: neighbor_accuracy(np.eye(3), y)]
)
def test_unusable_labels_are_refused(score):
    with pytest.raises(ValueError, match="each of the 3 samples"):
        score([0, 1])
    with pytest.raises(ValueError, match="at least 2 samples with a label"):
        score([None, None, 1])

import tracemalloc

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix

from gpukmeans import metrics


def our_scores(y, labels):
    return metrics.scores(metrics.contingency(y, labels))


def reference_scores(y, labels):
    table = contingency_matrix(y, labels)
    return {
        "purity": table.max(axis=0).sum() / len(y),
        "accuracy": table[linear_sum_assignment(table, maximize=True)].sum() / len(y),
        "nmi": normalized_mutual_info_score(y, labels),
        "ari": adjusted_rand_score(y, labels),
    }


@pytest.mark.parametrize("n", [1, 2, 7, 60, 2000])
@pytest.mark.parametrize(
    ("n_classes", "k"), [(1, 1), (1, 4), (4, 1), (3, 9), (9, 3), (10, 10), (25, 25)]
)
def test_scores_equal_the_references(n, n_classes, k):
    rng = np.random.default_rng([n, n_classes, k])
    for noise in [0, 0.3, 1]:
        y = rng.integers(n_classes, size=n)
        labels = np.where(rng.random(n) < noise, rng.integers(k, size=n), y % k)
        expected = reference_scores(y, labels)
        assert our_scores(y, labels) == pytest.approx(expected, abs=1e-12)
        by_name = {name: getattr(metrics, name)(y, labels) for name in expected}
        assert by_name == our_scores(y, labels)


def test_purity_lets_clusters_share_a_class_and_accuracy_does_not():
    y, labels = list("aaaabb"), [0, 0, 1, 1, 2, 2]
    assert metrics.purity(y, labels) == 1
    assert metrics.accuracy(y, labels) == 4 / 6


def test_accuracy_may_leave_a_class_unmatched():
    # Matching both classes would get 2 rows right; giving up on one class gets 5.
    assert metrics.accuracy(list("aaaaaab"), [0, 0, 0, 0, 0, 1, 0]) == 5 / 7


def test_pair_counts_do_not_overflow():
    y = np.arange(1_000_000) % 2
    labels = np.where(np.arange(len(y)) < 200_000, 0, y)
    assert our_scores(y, labels) == pytest.approx(reference_scores(y, labels))


def test_many_distinct_labels_need_no_square_table():
    y = np.arange(10_000)  # A dense table would take 800 MB.
    tracemalloc.start()
    try:
        scores = our_scores(y, y[::-1])
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert scores == {"purity": 1, "accuracy": 1, "nmi": 1, "ari": 1}
    assert peak < 20e6


@pytest.mark.parametrize("average", ["arithmetic", "geometric", "min", "max"])
def test_each_average_of_nmi(average):
    rng = np.random.default_rng(0)
    y = rng.integers(4, size=200)
    for labels in rng.integers(7, size=200), y // 2, 0 * y:
        arguments = {"labels_true": y, "labels_pred": labels, "average_method": average}
        assert metrics.normalized_mutual_info_score(**arguments) == pytest.approx(
            normalized_mutual_info_score(**arguments)
        )

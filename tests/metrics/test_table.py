import numpy as np
import pandas as pd
import pytest

from gpukmeans import metrics
from gpukmeans.errors import InputError

CLUSTERS = [7, 7, 7, -1, -1]


@pytest.mark.parametrize(
    "y",
    [
        [1, 1, 0, 0, 1],
        [True, True, False, False, True],
        [2.5, 2.5, -1.0, -1.0, 2.5],
        np.array([1, 1, 0, 0, 1], np.uint64) + np.uint64(2**63),
        list("bbaab"),
        [[1], [1], [0], [0], [1]],
        pd.Series(list("bbaab")),
        pd.Categorical(list("bbaab")),
        np.array([None, None, "a", "a", None]),
    ],
)
def test_labels_of_any_type_give_the_same_table(y):
    table = metrics.contingency(y, CLUSTERS)
    assert table.dense().tolist() == [[1, 1], [1, 2]]
    assert table.clusters.tolist() == [-1, 7]


def test_majority_gives_a_tie_to_the_first_class():
    majority = metrics.contingency(list("bbaba"), CLUSTERS).majority()
    assert [part.tolist() for part in majority] == [[-1, 7], ["a", "b"], [1, 2]]


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([0, 1], "y has 2 entries, but labels has 5"),
        ([], r"shape \(0,\)"),
        (np.eye(5), r"shape \(5, 5\)"),
        ([0, 1, np.nan, 1, 1], "no label in row 2"),
        (pd.Series(["a", None, "b", "b", "b"], dtype="category"), "no label in row 1"),
        (pd.array(["a", None, "b", "b", "b"], dtype="string"), "every row"),
    ],
)
def test_unusable_labels_are_refused(y, message):
    with pytest.raises(InputError, match=message):
        metrics.contingency(y, CLUSTERS)

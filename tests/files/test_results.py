import numpy as np
import pytest

from gpukmeans.errors import InputError
from gpukmeans.files import centers_writer, labels_writer, write_together


def test_labels_are_a_csv_column_in_input_order(tmp_path):
    path, labels = tmp_path / "labels.csv", np.arange(70_000, dtype=np.int32) % 7
    write_together([(path, labels_writer(path, labels))])
    assert path.read_text().splitlines() == ["cluster", *map(str, labels)]


def test_centers_keep_every_bit_in_both_formats(tmp_path):
    centers = np.random.default_rng(0).normal(size=(3, 2)) * [1e-200, 1e200]
    paths = text, binary = tmp_path / "centers.csv", tmp_path / "centers.NPY"
    write_together((path, centers_writer(path, centers)) for path in paths)
    assert text.read_text().startswith("x0,x1\n")
    np.testing.assert_array_equal(np.loadtxt(text, delimiter=",", skiprows=1), centers)
    np.testing.assert_array_equal(np.load(binary), centers)


def test_csv_is_not_passed_off_as_another_format():
    with pytest.raises(InputError, match=r"\.csv or \.npy"):
        labels_writer("labels.xlsx", np.arange(3))

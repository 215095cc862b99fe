import numpy as np
import pytest

from gpukmeans.errors import InputError
from gpukmeans.files import centers_writer, labels_writer, points_writer, read, write_together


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


def test_results_stand_beside_the_identifiers_of_every_input_row(tmp_path):
    source, out = tmp_path / "in.csv", tmp_path / "out.csv"
    source.write_text('ID,name,=a\n007,=1+1,1\n008,"Zoë, B",NA\n009,@x;=y,3\n', "utf-8-sig")
    data = read(source)

    def written(writer):
        write_together([(out, writer)])
        return out.read_text("utf-8").splitlines()

    assert written(labels_writer(out, np.array([1, 0]), data)) == [
        '\ufeff"ID",name,cluster',
        "007,'=1+1,1",
        '008,"Zoë, B",',
        '009,"\'@x;=y",0',
    ]
    assert written(points_writer(out, np.eye(2), ["p", "q"], data))[2] == '008,"Zoë, B",,'
    assert written(centers_writer(out, np.array([[-1.0]]), data.columns)) == ["'=a", "-1.0"]
    write_together([(tmp_path / "y.npy", labels_writer("y.npy", np.array([1, 0]), data))])
    assert np.load(tmp_path / "y.npy").tolist() == [1, -1, 0]

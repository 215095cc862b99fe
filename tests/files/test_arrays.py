import io
import pickle

import numpy as np
import pytest

from gpukmeans.errors import InputError
from gpukmeans.files import read
from gpukmeans.files.formats.npy import read_npy
from gpukmeans.files.labels import labels_from_file


def read_rows(path):
    return read(path).X


def read_labels(path):
    return labels_from_file(path, [2], "the data")


def saved(values, save=np.save):
    file = io.BytesIO()
    save(file, values)
    return file.getvalue()


@pytest.fixture
def file_with(tmp_path):
    def write(content, name="data.npy"):
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return write


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["u1", "f2", ">f8", "?"])
def test_npy_is_mapped_read_only(file_with, dtype, order):
    values = np.arange(6).reshape(3, 2).astype(dtype, order=order)
    mapped = read_npy(file_with(saved(values)))
    np.testing.assert_array_equal(mapped, values, strict=True)
    assert isinstance(mapped.base, np.memmap)
    assert not mapped.flags.writeable


@pytest.mark.parametrize(("shape", "rows"), [((6,), (6, 1)), ((6, 2), (6, 2)), ((6, 2, 3), (6, 6))])
def test_any_shape_becomes_rows(file_with, shape, rows):
    values = np.arange(np.prod(shape)).reshape(shape)
    np.testing.assert_array_equal(read_rows(file_with(saved(values))), values.reshape(rows))


def test_content_outranks_the_name(file_with):
    assert read_rows(file_with(saved([1, 2]), "data.bin")).tolist() == [[1], [2]]


WHOLE = saved(np.ones((10, 3)))
BROKEN = {
    "empty": (b"", "is empty"),
    "text": (b"1,2\n3,4\n", "looks like text"),
    "pickle": (pickle.dumps([1]), "pickle"),
    "objects": (saved(np.array([{}, 1])), "pickled Python objects"),
    "cut header": (WHOLE[:20], "header cannot be read"),
    "garbled header": (WHOLE.replace(b"}", b"("), "header cannot be read"),
    "negative size": (WHOLE.replace(b"(10,", b"(-1,"), "negative size"),
    "cut values": (WHOLE[:-1], "promises 10 x 3"),
    "no rows": (saved(np.ones((0, 3))), "no rows"),
    "one number": (saved(3.0), "no rows"),
    "strings": (saved(["a"]), "real numbers"),
    "complex": (saved([1j]), "real numbers"),
}


@pytest.mark.parametrize("kind", BROKEN)
def test_a_broken_file_is_named_with_its_fault(file_with, kind):
    content, cause = BROKEN[kind]
    with pytest.raises(InputError, match=rf"data\.npy .*{cause}"):
        read_rows(file_with(content))


def test_what_is_not_an_array_file_is_refused(tmp_path, file_with):
    with pytest.raises(InputError, match=r"absent\.npy does not exist"):
        read_rows(tmp_path / "absent.npy")
    with pytest.raises(InputError, match="is a folder"):
        read_rows(tmp_path)
    with pytest.raises(InputError, match="looks like a web page"):
        read_rows(file_with(b"<!DOCTYPE html>", "table.csv"))


@pytest.mark.parametrize(
    ("stored", "labels"),
    [([[1], [2]], [1, 2]), ([[1, 2]], [1, 2]), (["é", "b"], ["é", "b"]), ([b"a"], ["a"])],
)
def test_labels_come_back_flat(file_with, stored, labels):
    assert read_labels(file_with(saved(stored))).tolist() == labels


@pytest.mark.parametrize(
    ("stored", "cause"),
    [(np.eye(2), "not a list of labels"), ([0, np.nan], "row 1"), ([1j], "cannot be labels")],
)
def test_unusable_labels_are_refused(file_with, stored, cause):
    with pytest.raises(InputError, match=cause):
        read_labels(file_with(saved(stored)))

import hashlib
import struct
import tracemalloc

import numpy as np
import pytest

from gpukmeans import datasets
from gpukmeans.errors import InputError


def idx_md5(values):
    header = struct.pack(f">4B{values.ndim}I", 0, 0, 8, values.ndim, *values.shape)
    return hashlib.md5(header + values.astype(np.uint8).tobytes()).hexdigest()


@pytest.mark.parametrize(
    ("split", "n", "images_md5", "labels_md5"),
    [
        ("train", 60_000, "6bbc9ace898e44ae57da46a324031adb", "a25bea736e30d166cdddb491f175f624"),
        ("test", 10_000, "2646ac647ad5339dbf082846283269ea", "27ae3e4e09519cfbb04c329615203637"),
    ],
)
def test_mnist_has_the_published_checksums(split, n, images_md5, labels_md5):
    X, y = datasets.load_mnist(split=split)
    assert (X.shape, X.dtype, X.flags.c_contiguous) == ((n, 784), np.uint8, True)
    assert idx_md5(X.reshape(n, 28, 28)) == images_md5
    assert idx_md5(y) == labels_md5


def test_n_samples_takes_the_first_images():
    X, y = datasets.load_mnist(np.int64(5))
    assert y.tolist() == [5, 0, 4, 1, 9]
    np.testing.assert_array_equal(X, datasets.load_mnist(100)[0][:5])


@pytest.mark.parametrize("n", [100, 20_000])
def test_loading_needs_little_more_memory_than_the_result(n):
    tracemalloc.start()
    try:
        X, _ = datasets.load_mnist(n)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < X.nbytes + 4e6


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n_samples": 0}, "1 to 60,000"),
        ({"n_samples": -3}, "1 to 60,000"),
        ({"n_samples": 10_001, "split": "test"}, "1 to 10,000"),
        ({"n_samples": 2.5}, "whole number"),
        ({"n_samples": True}, "whole number"),
        ({"split": "valid"}, "'train' or 'test'"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        datasets.load_mnist(**arguments)

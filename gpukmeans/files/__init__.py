"""Read users' files, and write results without ever leaving half a file."""

from gpukmeans.files.dataset import Dataset
from gpukmeans.files.formats.idx import read_idx
from gpukmeans.files.formats.npy import read_npy
from gpukmeans.files.reading import BUNDLED, input_paths, read, read_array
from gpukmeans.files.results import centers_writer, check_table_name, labels_writer, points_writer
from gpukmeans.support.atomic import atomic_write, check_outputs, check_writable, write_together

__all__ = [
    "BUNDLED",
    "Dataset",
    "atomic_write",
    "centers_writer",
    "check_outputs",
    "check_table_name",
    "check_writable",
    "input_paths",
    "labels_writer",
    "points_writer",
    "read",
    "read_array",
    "read_idx",
    "read_npy",
    "write_together",
]

"""Read users' files, and write results without ever leaving half a file."""

from gpukmeans.files.arrays import read_labels, read_rows
from gpukmeans.files.atomic import atomic_write, check_outputs, check_writable, write_together
from gpukmeans.files.idx import read_idx
from gpukmeans.files.npy import read_npy
from gpukmeans.files.results import centers_writer, check_table_name, labels_writer

__all__ = [
    "atomic_write",
    "centers_writer",
    "check_outputs",
    "check_table_name",
    "check_writable",
    "labels_writer",
    "read_idx",
    "read_labels",
    "read_npy",
    "read_rows",
    "write_together",
]

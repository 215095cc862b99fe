"""Read users' files, and write results without ever leaving half a file."""

from gpukmeans.files.dataset import Dataset
from gpukmeans.files.reading import BUNDLED, input_paths, read, read_array
from gpukmeans.files.results import centers_writer, labels_writer, points_writer
from gpukmeans.support.atomic import check_outputs, write_together
from gpukmeans.writers.formats import check_table_name

__all__ = [
    "BUNDLED",
    "Dataset",
    "centers_writer",
    "check_outputs",
    "check_table_name",
    "input_paths",
    "labels_writer",
    "points_writer",
    "read",
    "read_array",
    "write_together",
]

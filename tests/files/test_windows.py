"""What Windows alone gets wrong, in a form that any system can check."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from gpukmeans.files import read
from gpukmeans.files.tables.grid import as_text


def test_times_are_read_where_their_zone_is_unknown(tmp_path):
    times = pa.array([0, None, 86_400_000], pa.timestamp("ms", "Unknown/Zone"))
    assert as_text(times).to_pylist() == [
        "1970-01-01 00:00:00.000Z",
        "",
        "1970-01-02 00:00:00.000Z",
    ]
    pq.write_table(pa.table({"x": [0.5, 2, 9], "seen": times}), tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet").X.ravel().tolist() == [0.5, 2, 9]


def test_labels_do_not_keep_their_file_mapped(tmp_path):
    pq.write_table(pa.table({"x": [0.5, 2, 9]}), tmp_path / "a.parquet")
    np.save(tmp_path / "y.npy", np.int64([4, 5, 4]))
    data = read(tmp_path / "a.parquet", labels=tmp_path / "y.npy", lazy=True)
    np.save(tmp_path / "y.npy", np.int64([0, 0, 0]))
    assert data.y.tolist() == [4, 5, 4]

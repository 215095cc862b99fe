"""The table of rows. Work that takes us under about 20 ms has none, except one-row ``predict``."""

import re
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bench.data import Data
from bench.jobs import (
    analyses,
    classifying,
    commands,
    defaults,
    indexes,
    iterations,
    many,
    queries,
    rasters,
    reading,
    reports,
    scaling,
    size_limits,
    starting,
    study,
    tables,
)
from bench.race import Problem, Race


class Case(NamedTuple):
    job: Callable[[Problem], Race]
    data: Data | None = None
    k: int = 0
    target: float | None = 1
    """How many times faster than the peer we must be."""
    rival: str = ""
    """The peer that the target is set against, if that is not the fastest."""
    quick: bool = False
    title: str = ""
    """A row with a title is among the main jobs of docs/benchmarks.md."""

    @property
    def name(self) -> str:
        job = self.job.func if isinstance(self.job, partial) else self.job
        kind = "command" if job.__module__ == commands.__name__ else ""
        parts = kind, job.__name__.replace("_", "-"), self.data, self.k and f"k={self.k}"
        return " ".join(str(part) for part in parts if part)

    def shrunk(self, n: int) -> "Case":
        # A standard set stays whole, since its best cost is that of all its rows.
        if not self.data or self.data.n <= n or (self.data.path and self.data.path.is_file()):
            return self
        return self._replace(data=self.data._replace(n=n), k=min(self.k, max(2, n // 4)))


MNIST = Data("mnist", 60_000, 784, "uint8")
MNIST_FLOAT = MNIST._replace(dtype="float32")
FASHION = Data("fashion", 60_000, 784, "uint8")
FASHION_FLOAT = FASHION._replace(dtype="float32")
EMBEDDINGS = Data("embeddings", 100_000, 128)
TFIDF = Data("tfidf", 20_000, 50_000)
MILLION = Data("blobs", 1_000_000, 16)
PLANE = Data("blobs", 1_000_000, 2)
PHOTOGRAPH = Data("photograph", 2_000_000, 3, "uint8")
REAL_VECTORS = (
    Data("xlmr", 250_002, 768),
    Data("mbert", 119_547, 768),
    Data("patches", 250_000, 192),
)

GRID = [
    # Images.
    Case(iterations.converge, MNIST, 10, 10, quick=True, title="MNIST as uint8, k=10"),
    Case(iterations.converge, FASHION, 10, 10),
    Case(iterations.converge, MNIST_FLOAT, 10, 5, quick=True, title="MNIST as float32, k=10"),
    Case(iterations.converge, FASHION_FLOAT, 10, 5),
    Case(iterations.fit, MNIST, 256, 4, quick=True),
    Case(iterations.converge, FASHION, 256, 4),
    # Synthetic embeddings.
    Case(iterations.fit, EMBEDDINGS, 1000, 2, quick=True, title="100,000 embeddings, k=1,000"),
    Case(iterations.converge, EMBEDDINGS, 1024, 2),
    Case(iterations.fit, Data("noise", 100_000, 128), 1000, 2),
    # Many narrow rows.
    Case(iterations.fit, PLANE, 100, 5, quick=True, title="A million 2-D points, k=100"),
    Case(iterations.fit, Data("blobs", 2_000_000, 3, "uint8"), 16, 5),
    Case(iterations.converge, Data("blobs", 1_000_000, 4, "float64"), 10, 5),
    Case(iterations.fit, Data("noise", 1_000_000, 8), 16, 5, quick=True),
    Case(iterations.fit, Data("noise", 1_000_000, 3), 1024, 5),
    Case(iterations.fit, Data("blobs", 10_000_000, 2), 2, 5),
    Case(iterations.fit, Data("blobs", 10_000_000, 8), 32, 5),
    # Other shapes, types and layouts.
    Case(iterations.fit, Data("noise", 100_000, 64), 64, quick=True),
    Case(iterations.fit, Data("noise", 50_000, 256, "uint8"), 64),
    Case(iterations.fit, Data("noise", 100_000, 64, "float64"), 64),
    Case(iterations.fit, Data("noise", 5000, 4096), 16, quick=True),
    Case(iterations.fit, Data("blobs", 20_000, 4096), 256),
    Case(iterations.fit, Data("blobs", 20_000, 16), 4096, quick=True),
    Case(iterations.fit, Data("embeddings", 200_000, 96), 4096),
    Case(iterations.fit, Data("embeddings", 50_000, 1536), 512),
    Case(iterations.fit, Data("embeddings", 20_000, 384, "float16"), 100, quick=True),
    Case(iterations.fit, Data("blobs", 100_000, 50, "float64"), 20, quick=True),
    Case(iterations.fit, MNIST._replace(dtype="float64"), 10),
    Case(iterations.fit, Data("blobs", 200_000, 20, "float64", "F"), 10, quick=True),
    Case(iterations.fit, MNIST_FLOAT._replace(order="F"), 10),
    Case(iterations.fit, TFIDF, 20, 2, quick=True, title="20,000 sparse documents, k=20"),
    Case(iterations.fit, Data("tfidf", 100_000, 200_000, "float64"), 100, 2),
    # Other metrics.
    Case(iterations.cosine, TFIDF, 20, 2, quick=True),
    Case(iterations.cosine, EMBEDDINGS, 100, 2),
    Case(iterations.kmedians, MNIST._replace(n=10_000), 10, quick=True),
    Case(iterations.kmedians, MNIST, 10, 10),
    Case(iterations.kmedians, MILLION, 10),
    # Seeding, and fits that seed themselves.
    Case(defaults.seeding, MNIST, 10, 10, quick=True),
    Case(defaults.seeding, MNIST_FLOAT, 10, 10),
    Case(defaults.seeding, FASHION, 256, 10),
    Case(defaults.seeding, EMBEDDINGS, 1000),
    Case(defaults.seeding, PLANE, 100),
    Case(defaults.default, MNIST, 10, 4, quick=True, title="Default fits of MNIST, k=10"),
    Case(defaults.default, FASHION_FLOAT, 10, 4),
    Case(defaults.default, Data("blobs", 20_000, 16, "float64"), 20, 4),
    Case(defaults.default, MILLION, 20, 4),
    Case(defaults.default, TFIDF, 20, 4),
    Case(defaults.minibatch, MNIST, 10, 2, quick=True, title="Mini-batch fits of MNIST, k=10"),
    Case(defaults.minibatch, MILLION, 100, 2),
    Case(defaults.refine, Data("blobs", 10_000, 2, "float64"), 50, quick=True),
    # Limits on size.
    *(
        Case(job, data, k, 20)
        for data, k in [(Data("blobs", 5000, 2, "float64"), 20), (Data("blobs", 20_000, 16), 50)]
        for job in (size_limits.equal_sizes, size_limits.sizes_within_a_tenth)
    ),
    Case(size_limits.equal_against_free, Data("embeddings", 1_000_000, 128), 256, 1 / 5),
    # Many fits in one call.
    Case(many.many_plain, Data("noise", 2000 * 256, 8), 8, 10, title="2,000 small unrefined fits"),
    Case(many.many_refined, Data("noise", 2000 * 256, 8), 8, 10),
    Case(many.codebooks, Data("embeddings", 65_536, 384), 256, 3, title="48 codebooks of 256"),
    Case(many.codebooks_default, Data("embeddings", 65_536, 384), 256, 3),
    # A fitted model.
    Case(queries.predict_one, Data("blobs", 1000, 16), 10, rival="scikit-learn", quick=True),
    Case(queries.predict_one, EMBEDDINGS._replace(n=2000), 1000, rival="scikit-learn", quick=True),
    Case(queries.predict, MILLION, 100, quick=True, title="`predict`, a million rows, k=100"),
    Case(queries.predict, Data("embeddings", 1_000_000, 128), 1000),
    Case(queries.transform, MNIST, 10, quick=True),
    Case(queries.transform, EMBEDDINGS, 256),
    Case(queries.transform, MILLION, 10),
    Case(queries.nearest, EMBEDDINGS, 256, quick=True),
    Case(queries.nearest, MILLION, 100),
    Case(queries.score, MILLION, 100, quick=True),
    # The rest of the library.
    Case(analyses.spectral, Data("blobs", 5000, 2, "float64"), 8, quick=True),
    Case(analyses.spectral, Data("moons", 20_000, 2, "float64"), 2),
    Case(analyses.spectral, MNIST._replace(n=10_000), 10, title="Spectral, 10,000 digits"),
    Case(analyses.pca, MNIST, 50, 2, quick=True, title="PCA of MNIST, 50 components"),
    Case(analyses.pca, Data("embeddings", 2000, 4096), 10),
    Case(analyses.lda, MNIST, 10, 10, title="LDA of MNIST"),
    Case(classifying.lda_predict, Data("mnist-test", 10_000, 784, "uint8"), 10, 2),
    Case(
        analyses.silhouette,
        MNIST._replace(n=5000),
        10,
        quick=True,
        title="Silhouette, 5,000 digits",
    ),
    Case(analyses.silhouette, Data("blobs", 20_000, 2, "float64"), 10),
    Case(analyses.segment, PHOTOGRAPH, 16, title="`segment`, 2 megapixels, k=16"),
    Case(rasters.segment_raster, PHOTOGRAPH._replace(n=1_000_000), 8, 2),
    Case(rasters.read_raster, PHOTOGRAPH, target=1 / 1.5),
    Case(rasters.read_photographs, PHOTOGRAPH, target=1 / 1.5),
    Case(analyses.read_csv, MNIST, target=None),
    Case(analyses.read_csv, Data("noise", 250_000, 20, "float64"), target=None),
    # Other formats, within 1.5 times the time of their own libraries.
    Case(reading.read_matrix_market, TFIDF, target=1 / 1.5),
    Case(reading.read_sparse_npz, TFIDF, target=1 / 1.5),
    Case(reading.read_svmlight, TFIDF, target=1 / 1.5),
    Case(reading.read_arff, Data("noise", 50_000, 20), target=1 / 1.5),
    Case(reading.read_word_vectors, Data("noise", 10_000, 300), target=1 / 1.5),
    Case(reading.read_hdf5, Data("noise", 500_000, 128), target=1 / 1.5),
    Case(reading.read_json_lines, Data("noise", 10_000, 300), target=1 / 1.5),
    Case(reading.read_parquet_vectors, Data("noise", 100_000, 128), target=1 / 1.5),
    Case(reading.read_vectors_in_cells, Data("noise", 10_000, 300), target=1 / 1.5),
    Case(reading.read_wide_csv, Data("noise", 50_000, 30, "float64"), target=1 / 2),
    # The commands.
    Case(commands.cluster, MNIST, 10, quick=True, title="`gpukmeans cluster` on MNIST"),
    Case(commands.first_run, MNIST, 10),
    Case(starting.first_fit, Data("blobs", 150, 4, "float64"), 3, 1 / 1.5),
    Case(starting.first_fit, Data("noise", 9000, 17, "float64"), 5, 1 / 1.5),
    Case(starting.first_fits, Data("blobs", 150, 4, "float64"), 3, 1 / 2),
    Case(commands.cluster, Data("blobs", 1000, 8), 5),
    Case(tables.mixed_table, Data("blobs", 1_000_000, 2), 6, 3, title="A million mixed rows"),
    Case(reports.report, Data("blobs", 100_000, 2), 6, 0.5),
    Case(commands.predict, MILLION, 100, quick=True),
    Case(commands.project, MNIST, quick=True),
    Case(commands.choose_k, Data("blobs", 5000, 16), 8, quick=True),
    Case(commands.sweep, MNIST._replace(n=2000), 10, quick=True),
    Case(commands.segment, k=16, quick=True),
    Case(commands.devices, quick=True),
]

# These take long, download models or need 9 GB of memory, so they run only when --only names them.
LONG = [
    *(
        Case(job, data, k, target, rival="SuperKMeans")
        for data in REAL_VECTORS
        for k in (1024, 4096, 16_384)
        for job, target in [
            (indexes.index_default, 1 / 2.5 if k <= 4096 else None),
            (indexes.index_hierarchical, 2),
            (indexes.index_minibatch, None),
        ]
    ),
    # The defaults were chosen on MNIST's first 20,000 images, and on none of the other three sets.
    Case(analyses.gradient_spectral, MNIST, 10),
    Case(analyses.gradient_spectral, Data("mnist-last", 40_000, 784, "uint8"), 10),
    Case(analyses.gradient_spectral, Data("mnist-test", 10_000, 784, "uint8"), 10),
    Case(analyses.gradient_spectral, FASHION, 10),
    *(
        Case(study.implementations, MNIST._replace(n=n), 10, target=None)
        for n in (100, 1000, 3000, 5000, 7000, 9000, 11_000)
    ),
    *(
        Case(scaling.memory_map, Data("overlapping", 10**9 // d, d), 16, target=None)
        for d in (32, 128, 784)
    ),
    # These come last, since the workers stay until the end of the run.
    Case(scaling.dask, Data("overlapping", 1_000_000, 32), 16),
    Case(scaling.dask, Data("overlapping", 1_000_000, 128), 64),
    Case(scaling.dask, Data("overlapping", 10_000_000, 32), 16),
]

# Two UCI sets are studied at a k that is not their number of classes. The cost for glass was proved
# optimal by SOS-SDP, and that for skin is the best that Big-means reports.
_PUBLISHED = {"glass": (6, 72.9647), "skin": (25, 1.0228e8)}


def select(quick: bool, only: re.Pattern | None, sets: Path | None, fashion: Path) -> list[Case]:
    cases = [*(_standard_sets(sets) if sets else []), *GRID, *(LONG if only else [])]
    chosen = []
    for case in cases:
        if (quick and not case.quick) or (only and not only.search(case.name)):
            continue
        if not case.data or case.data.source != "fashion":
            chosen.append(case)
        elif fashion.is_dir():
            chosen.append(case._replace(data=case.data._replace(path=fashion)))
        else:
            print(f"{case.name} is left out. Give its folder with --fashion.", file=sys.stderr)
    return chosen


def _standard_sets(folder: Path) -> Iterator[Case]:
    for path in sorted(folder.glob("*.npz")):
        with np.load(path) as arrays:
            X, y = arrays.get("X"), arrays.get("y")
        if X is None or (y is None and path.stem not in _PUBLISHED):
            print(f"{path.name} is left out: it needs rows X and classes y.", file=sys.stderr)
            continue
        k, best = _PUBLISHED.get(path.stem) or (len(np.unique(y)), None)
        data = Data(path.stem, *X.shape, "float64", path=path)
        target = 5 if len(X) >= 5000 else None
        yield Case(partial(defaults.optimum, best=best), data, k, target, defaults.RESTARTS)

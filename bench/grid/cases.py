"""The grid. A case is a job, its data, k, and how many times faster than the peer it must be."""

from typing import NamedTuple

from bench.grid import analyses, commands, fits, queries
from bench.grid.data import Data
from bench.grid.race import Job


class Case(NamedTuple):
    job: Job
    data: Data | None = None
    k: int = 0
    target: int = 1
    quick: bool = False

    @property
    def name(self) -> str:
        kind = "command" if self.job.__module__ == commands.__name__ else ""
        parts = kind, self.job.__name__.replace("_", "-"), self.data, self.k and f"k={self.k}"
        return " ".join(str(part) for part in parts if part)


MNIST = Data("mnist", 60_000, 784, "uint8")
MNIST_FLOAT = MNIST._replace(dtype="float32")
FASHION = Data("fashion", 60_000, 784, "uint8")
FASHION_FLOAT = FASHION._replace(dtype="float32")
EMBEDDINGS = Data("embeddings", 100_000, 128)
TFIDF = Data("tfidf", 20_000, 50_000)
MILLION = Data("blobs", 1_000_000, 16)
LABELLED = Data("blobs", 1_000_000, 2)

CASES = [
    # Images.
    Case(fits.converge, MNIST, 10, target=10, quick=True),
    Case(fits.converge, FASHION, 10, target=10),
    Case(fits.converge, MNIST_FLOAT, 10, target=5, quick=True),
    Case(fits.converge, FASHION_FLOAT, 10, target=5),
    Case(fits.fit, MNIST, 256, target=4, quick=True),
    Case(fits.converge, FASHION, 256, target=4),
    # Embeddings.
    Case(fits.fit, EMBEDDINGS, 1000, target=2, quick=True),
    Case(fits.converge, EMBEDDINGS, 1024, target=2),
    Case(fits.fit, Data("noise", 100_000, 128), 1000, target=2),
    # Many narrow rows.
    Case(fits.fit, Data("blobs", 1_000_000, 2), 100, target=5, quick=True),
    Case(fits.fit, Data("blobs", 2_000_000, 3, "uint8"), 16, target=5),
    Case(fits.converge, Data("blobs", 1_000_000, 4, "float64"), 10, target=5),
    Case(fits.fit, Data("noise", 1_000_000, 8), 16, target=5, quick=True),
    Case(fits.fit, Data("noise", 1_000_000, 3), 1024, target=5),
    Case(fits.fit, Data("blobs", 10_000_000, 2), 2, target=5),
    Case(fits.fit, Data("blobs", 10_000_000, 8), 32, target=5),
    # Few rows.
    Case(fits.converge, Data("blobs", 1000, 2, "float64"), 5, target=2, quick=True),
    Case(fits.converge, Data("noise", 1000, 32), 10, target=2, quick=True),
    Case(fits.converge, MNIST._replace(n=1000), 10, target=2, quick=True),
    Case(fits.converge, Data("blobs", 100, 4, "float64"), 3, quick=True),
    # Other shapes, types and layouts.
    Case(fits.fit, Data("blobs", 1_000_000, 1), 8, quick=True),
    Case(fits.fit, Data("noise", 200_000, 32), 2),
    Case(fits.fit, Data("noise", 100_000, 64), 64, quick=True),
    Case(fits.fit, Data("noise", 50_000, 256, "uint8"), 64),
    Case(fits.fit, Data("noise", 100_000, 64, "float64"), 64),
    Case(fits.fit, Data("noise", 5000, 4096), 16, quick=True),
    Case(fits.fit, Data("blobs", 20_000, 4096), 256),
    Case(fits.fit, Data("blobs", 20_000, 16), 4096, quick=True),
    Case(fits.fit, Data("embeddings", 200_000, 96), 4096),
    Case(fits.fit, Data("embeddings", 50_000, 1536), 512),
    Case(fits.fit, Data("embeddings", 20_000, 384, "float16"), 100, quick=True),
    Case(fits.fit, Data("blobs", 100_000, 50, "float64"), 20, quick=True),
    Case(fits.fit, MNIST._replace(dtype="float64"), 10),
    Case(fits.fit, Data("blobs", 200_000, 20, "float64", "F"), 10, quick=True),
    Case(fits.fit, MNIST_FLOAT._replace(order="F"), 10),
    Case(fits.fit, TFIDF, 20, target=2, quick=True),
    Case(fits.fit, Data("tfidf", 100_000, 200_000, "float64"), 100, target=2),
    # Seeding, alone and as part of a default fit.
    Case(fits.seeding, MNIST, 10, target=10, quick=True),
    Case(fits.seeding, MNIST_FLOAT, 10, target=10),
    Case(fits.seeding, FASHION, 256, target=10),
    Case(fits.seeding, EMBEDDINGS, 1000),
    Case(fits.seeding, LABELLED, 100),
    Case(fits.default, MNIST, 10, target=4, quick=True),
    Case(fits.default, FASHION_FLOAT, 10, target=4),
    Case(fits.default, Data("blobs", 1000, 8, "float64"), 8, target=4, quick=True),
    Case(fits.restarts, Data("blobs", 1000, 8, "float64"), 8, target=2, quick=True),
    Case(fits.default, Data("blobs", 20_000, 16, "float64"), 20, target=4),
    Case(fits.default, MILLION, 20, target=4),
    Case(fits.default, TFIDF, 20, target=4),
    # A fitted model.
    Case(queries.predict_one, Data("blobs", 1000, 16), 10, quick=True),
    Case(queries.predict_one, Data("embeddings", 2000, 128), 1000, quick=True),
    Case(queries.predict_one, MNIST._replace(n=1000), 10),
    Case(queries.predict, MILLION, 100, quick=True),
    Case(queries.predict, Data("embeddings", 1_000_000, 128), 1000),
    Case(queries.predict, Data("noise", 1_000_000, 2, "float64"), 8),
    Case(queries.predict, MNIST, 10),
    Case(queries.predict, TFIDF, 20),
    Case(queries.transform, MNIST, 10, quick=True),
    Case(queries.transform, EMBEDDINGS, 256),
    Case(queries.transform, MILLION, 10),
    Case(queries.nearest, EMBEDDINGS, 256, quick=True),
    Case(queries.nearest, MILLION, 100),
    Case(queries.score, MILLION, 100, quick=True),
    Case(queries.score, MNIST, 10),
    # The other estimators. For PCA, k is the number of components.
    Case(fits.cosine, TFIDF, 20, target=2, quick=True),
    Case(fits.cosine, EMBEDDINGS, 100, target=2),
    Case(fits.kmedians, MNIST._replace(n=10_000), 10, quick=True),
    Case(fits.kmedians, MNIST, 10, target=10),
    Case(fits.kmedians, MILLION, 10),
    Case(fits.minibatch, MNIST, 10, target=2, quick=True),
    Case(fits.minibatch, MILLION, 100, target=2),
    Case(fits.refine, Data("blobs", 10_000, 2, "float64"), 50, quick=True),
    Case(analyses.spectral, Data("blobs", 5000, 2, "float64"), 8, quick=True),
    Case(analyses.spectral, MNIST._replace(n=10_000), 10),
    Case(analyses.pca, MNIST, 50, target=2, quick=True),
    Case(analyses.pca, MILLION, 2),
    Case(analyses.pca, Data("embeddings", 2000, 4096), 10),
    Case(analyses.lda, Data("blobs", 100_000, 50, "float64"), 10, quick=True),
    Case(analyses.lda, MNIST, 10, target=10),
    # The metrics.
    Case(analyses.silhouette, MNIST._replace(n=5000), 10, quick=True),
    Case(analyses.silhouette, Data("blobs", 20_000, 2, "float64"), 10),
    Case(analyses.calinski_harabasz, MILLION, 10, quick=True),
    Case(analyses.purity, LABELLED, 10, quick=True),
    Case(analyses.accuracy, LABELLED, 100, quick=True),
    Case(analyses.nmi, LABELLED, 10, quick=True),
    Case(analyses.ari, LABELLED, 1000, quick=True),
    # The commands.
    Case(commands.cluster, MNIST, 10, quick=True),
    Case(commands.cluster, Data("blobs", 1000, 8), 5),
    Case(commands.predict, MILLION, 100, quick=True),
    Case(commands.project, MNIST, quick=True),
    Case(commands.choose_k, Data("blobs", 5000, 16), 8, quick=True),
    Case(commands.sweep, MNIST._replace(n=2000), 10, quick=True),
    Case(commands.segment, k=16, quick=True),
    Case(commands.bench, MNIST._replace(n=10_000), 10),
    Case(commands.demo),
    Case(commands.devices, quick=True),
]

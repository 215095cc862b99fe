"""LDA as a classifier."""

from functools import partial

from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from bench.race import Problem, Race, Run
from gpukmeans import LDA, datasets


def lda_predict(problem: Problem) -> Race:
    """Both are fitted to MNIST's training images, with no shrinkage, and get the same rows."""
    X, y, _, device = problem
    training = datasets.load_mnist(6 * len(X))

    def peer() -> Run:
        return partial(LinearDiscriminantAnalysis().fit(*training).predict, X)

    return Race(
        partial(LDA(shrinkage=None, device=device).fit(*training).predict, X),
        {"scikit-learn": peer},
        lambda labels: {"accuracy": (labels == y).mean()},
    )

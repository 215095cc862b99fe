"""Brute force in float64, which shares no code with the library."""

import math

import numpy as np
from scipy import sparse
from scipy.optimize import LinearConstraint, milp


def unit_rows(X):
    lengths = np.sqrt(distances(X, np.zeros((1, X.shape[1]))))
    return X * (1 / np.where(lengths > 0, lengths, np.inf))


def distances(X, centers, metric="euclidean"):
    """The reference distance from each row to each centre: squared, unless it is Manhattan."""
    X = np.asarray(X, np.float64)
    X = unit_rows(X) if metric == "cosine" else X
    table = np.empty((len(X), len(centers)))
    for index, center in enumerate(np.asarray(centers, np.float64)):
        terms = abs(X - center) if metric == "manhattan" else (X - center) ** 2
        table[:, index] = terms.cumsum(axis=1)[:, -1]  # Unlike sum, cumsum goes in order.
    return table


def labels(X, centers, metric="euclidean"):
    return distances(X, centers, metric).argmin(axis=1)


def mean(rows):
    return np.array([math.fsum(column) for column in rows.T.tolist()]) / len(rows)


def median(rows):
    return np.median(rows, axis=0)


def lloyd(X, start, metric="euclidean", center_of=mean, max_iter=300):
    """Centres, labels and iterations with a tolerance of 0, for runs that empty no cluster."""
    X, centers = np.asarray(X, np.float64), np.asarray(start, np.float64)
    rows, tidy = (unit_rows(X), unit_rows) if metric == "cosine" else (X, np.asarray)
    centers, n_iter = tidy(centers), 0
    while n_iter < max_iter:
        n_iter += 1
        nearest, earlier = labels(X, centers, metric), centers
        centers = tidy(np.array([center_of(rows[nearest == j]) for j in range(len(centers))]))
        if (centers == earlier).all():
            break
    return centers, labels(X, centers, metric), n_iter


def least_bounded_cost(costs, least, most, weights=None):
    """The optimum of the linear programme, in which a row may be split, from a table of costs."""
    n, k = costs.shape
    weights = np.ones(n) if weights is None else weights
    loads = sparse.kron(weights[None], sparse.eye(k))
    constraints = [
        LinearConstraint(sparse.kron(sparse.eye(n), np.ones((1, k))), 1, 1),
        LinearConstraint(loads, least, most),
    ]
    return milp((costs * weights[:, None]).ravel(), constraints=constraints).fun

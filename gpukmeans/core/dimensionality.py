"""Minka, "Automatic choice of dimensionality for PCA" (2000)."""

import math

import numpy as np


@np.errstate(divide="ignore", invalid="ignore")  # Variances may tie.
def likeliest_rank(variances: np.ndarray, n_rows: int) -> int:
    """The number of components with the most evidence, from all d variances in descending order."""
    d = len(variances)
    rank = int((variances > variances[0] * d * np.finfo(float).eps).sum())
    if rank < d or d == 1:  # A model with no noise explains the rows perfectly.
        return max(rank, 1)
    evidence, log_prior, log_hessian_of_kept = [], 0.0, 0.0
    for k in range(1, d):
        kept, last, noise = variances[:k], variances[k - 1], variances[k:].mean()
        half = (d - k + 1) / 2
        log_prior += math.lgamma(half) - half * math.log(math.pi) - math.log(2)
        log_likelihood = -n_rows / 2 * (np.log(kept).sum() + (d - k) * np.log(noise))
        log_hessian_of_kept += np.log(last - variances[k:]).sum()
        log_hessian_of_kept += np.log(1 / last - 1 / kept[:-1]).sum()
        log_hessian = log_hessian_of_kept + (d - k) * np.log(1 / noise - 1 / kept).sum()
        n_parameters = d * k - k * (k - 1) / 2
        log_volume = (n_parameters * math.log(2 * math.pi / n_rows) - log_hessian) / 2
        evidence.append(log_prior + log_likelihood + log_volume)
    return int(np.argmax(evidence)) + 1

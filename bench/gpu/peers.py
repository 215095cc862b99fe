"""Other ways to fit on a GPU. Each takes tensors, runs every iteration, and gives the centres."""


def torch_loop(rows, start, iterations):
    import torch

    centers, k = start, len(start)
    for _ in range(iterations):
        sums = torch.zeros(start.shape, device=rows.device)
        counts = torch.zeros(k, device=rows.device)
        offsets = (centers * centers).sum(1) / 2
        for block in rows.split((1 << 28) // k):
            labels = torch.addmm(offsets, block, centers.T, alpha=-1).argmin(1)
            sums.index_add_(0, labels, block.float())
            counts.index_add_(0, labels, counts.new_ones(len(labels)))
        means = (sums / counts[:, None]).to(rows.dtype)
        centers = torch.where(counts[:, None] > 0, means, centers)
    return centers


def flash_kmeans(rows, start, iterations):
    from flash_kmeans import batch_kmeans_Euclid

    return batch_kmeans_Euclid(rows[None], len(start), iterations, 0.0, start[None])[1][0]


def flashlib(rows, start, iterations):
    from flashlib import flash_kmeans

    found = flash_kmeans(rows[None], len(start), max_iters=iterations, init_centroids=start[None])
    return found[1][0]


def fast_pytorch_kmeans(rows, start, iterations):
    from fast_pytorch_kmeans import KMeans

    model = KMeans(len(start), max_iter=iterations, tol=-1)
    model.fit_predict(rows, centroids=start)
    return model.centroids


def cuml(rows, start, iterations):
    import torch
    from cuml.cluster import KMeans

    # It takes no halves, and no tolerance of zero.
    model = KMeans(
        n_clusters=len(start),
        init=start.float().cpu().numpy(),
        n_init=1,
        max_iter=iterations,
        tol=1e-30,
        output_type="cupy",
    )
    return torch.from_dlpack(model.fit(rows.float()).cluster_centers_)


PEERS = {
    "torch": torch_loop,
    "flash_kmeans": flash_kmeans,
    "flashlib": flashlib,
    "fast_pytorch_kmeans": fast_pytorch_kmeans,
    "cuml": cuml,
}
"""By the name of the module that each needs."""

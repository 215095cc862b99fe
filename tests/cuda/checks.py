"""The GPU against the CPU, bit for bit. They run on the emulator, and on a card in ``bench.gpu``.

They need only NumPy, Numba and CuPy, and each fails with an ``AssertionError``.
"""

import copy
import functools
from collections.abc import Callable, Iterator

import numpy as np

from gpukmeans import KMeans, MiniBatchKMeans, fit_many
from gpukmeans.backends.array import ArrayPoints
from gpukmeans.backends.cuda import tables
from gpukmeans.backends.cuda.driver import load_cupy
from gpukmeans.backends.cuda.points import CudaPoints
from gpukmeans.core.arcs import Arcs
from gpukmeans.core.arrays import namespace, to_host
from gpukmeans.core.metric import COSINE, EUCLIDEAN, MANHATTAN, SQUARED_EUCLIDEAN
from gpukmeans.core.pairwise import InFloat32
from gpukmeans.core.seeding import SEEDINGS
from gpukmeans.core.step import Rule, State, Tolerance, means, step, unit_means
from gpukmeans.estimators.stacked import fit_stacked
from gpukmeans.inputs.arrays import as_rows
from tests.agreement import MODELS, same, same_fit, uneven_weights
from tests.samples import KINDS, awkward

METRICS = {"euclidean": SQUARED_EUCLIDEAN, "manhattan": MANHATTAN, "cosine": COSINE}
FLOAT32_KINDS = [kind for kind in KINDS if np.can_cast(awkward(kind, 1, 1).dtype, np.float32)]
LAYOUTS = {
    "columns first": lambda rows: rows.T.copy().T,
    "reversed": lambda rows: rows[::-1, ::-1],
    "every other row": lambda rows: rows[::2],
    "off by one column": lambda rows: rows[:, 1:],
    "a window": lambda rows: rows[3:, 16:32],
}


def on_both(rows, weights, metric) -> tuple[CudaPoints, ArrayPoints]:
    cupy = load_cupy()
    on_card = cupy.asarray(rows), None if weights is None else cupy.asarray(weights)
    return CudaPoints(*on_card, metric), ArrayPoints(rows, weights, metric)


def tricky_centers(rows: np.ndarray, k: int) -> Iterator[np.ndarray]:
    """Rows themselves, and then pairs ever closer together, twins and one far from everything."""
    rng = np.random.default_rng(k)
    centers = rows[rng.integers(len(rows), size=k)]
    yield centers
    blends = centers + rng.random((k, 1)) * (rows[rng.integers(len(rows), size=k)] - centers)
    gaps = 10.0 ** -rng.integers(1, 17, size=(k // 2, 1))
    blends[k - k // 2 :] = blends[: k // 2] + gaps * (centers - blends)[: k // 2]
    yield blends
    yield np.concatenate([1e6 * abs(blends[:1]), blends[1:]])


def labels(kind: str, metric: str, shape: tuple[int, int, int]) -> None:
    n, d, k = shape
    gpu, cpu = on_both(awkward(kind, n, d), None, METRICS[metric])
    for centers in tricky_centers(cpu.take(slice(None)), k):
        table, on_card = cpu.distances(slice(0, n), centers), gpu.xp.asarray(centers)
        found = gpu.nearest_labels(on_card)
        same(found, table.argmin(axis=1), "labels")
    same(gpu.own_distances(on_card, found, gpu.metric), table.min(axis=1), "own distances")
    same(gpu.distances(slice(n // 2, n), on_card), table[n // 2 :], "distances")


def drifting_labels(kind: str, metric: str, shape: tuple[int, int, int]) -> None:
    """Many centres move by less and less, and then one jumps, so that bounds settle some rows."""
    (n, d, k), rng = shape, np.random.default_rng(0)
    gpu, cpu = on_both(awkward(kind, n, d), None, METRICS[metric])
    rows = cpu.take(slice(None))
    centers = rows[np.arange(k) % n]
    for share in 0.3, 0.03, 0.003, 0, np.arange(k)[:, None] == 1:
        centers = centers + share * (rows[rng.integers(n, size=k)] - centers)
        same(gpu.nearest_labels(gpu.xp.asarray(centers)), cpu.nearest_labels(centers), "labels")


def ranks(kind: str, metric: str, shape: tuple[int, int, int], count: int) -> None:
    n, d, k = shape
    gpu, cpu = on_both(awkward(kind, n, d), None, METRICS[metric])
    for centers in tricky_centers(cpu.take(slice(None)), k):
        same(gpu.ranked(gpu.xp.asarray(centers), count), cpu.ranked(centers, count), "ranks")


def arcs(kind: str, metric: str, shape: tuple[int, int, int]) -> None:
    """With no prices or margins, which leaves ties, and then with some the size of the costs."""
    (n, d, k), rng = shape, np.random.default_rng(0)
    gpu, cpu = on_both(awkward(kind, n, d), None, {**METRICS, "plain": EUCLIDEAN}[metric])
    for share, centers in zip(
        (0, 0.3, 0.01), tricky_centers(cpu.take(slice(None)), k), strict=True
    ):
        costs = cpu.metric.cost(cpu.distances(slice(0, n), centers))
        prices, margins = share * np.median(costs) * rng.random((2, k))
        own = np.where(np.arange(n) % 5, (costs + prices).argmin(axis=1), 0).astype(np.int32)
        found = gpu.shortlist(gpu.xp.asarray(centers), prices, own, margins)
        for parts in zip(
            found, cpu.shortlist(centers, prices, own, margins), Arcs._fields, strict=True
        ):
            same(*parts)


def float32_distances(kind: str, metric: str, shape: tuple[int, int, int]) -> None:
    """It calls the kernel itself, which a card with fast float64 would not."""
    n, d, k = shape
    gpu, cpu = on_both(awkward(kind, n, d), None, METRICS[metric])
    for centers in tricky_centers(cpu.take(slice(None)), k):
        asked = gpu.rows_as_float32, gpu.xp.asarray(centers), cpu.metric.distance
        expected = cpu.map_distances(centers, InFloat32(cpu.metric.distance))
        same(tables.float32_distances(*asked), expected, "distances")


def variance(kind: str, shape: tuple[int, int]) -> None:
    same(*(each.variance() for each in on_both(awkward(kind, *shape), None, MANHATTAN)), "variance")


def totals(kind: str, shape: tuple[int, int, int], weighted: bool) -> None:
    (n, d, k), rng = shape, np.random.default_rng(0)
    gpu, cpu = on_both(awkward(kind, n, d), uneven_weights(n) if weighted else None, MANHATTAN)
    assert gpu.extent == cpu.extent
    owners = np.arange(n, dtype=np.int32) % k
    for moved in 0, n, 3, 0:
        owners[rng.integers(n, size=moved)] = rng.integers(k, size=moved)
        found, expected = gpu.sum_rows(gpu.xp.asarray(owners), k), cpu.sum_rows(owners, k)
        same(found.sums, expected.sums, "sums")
        same(found.weights, expected.weights, "weights")
        held = expected.means()[1]
        medians = to_host(gpu.medians(gpu.xp.asarray(owners), k))
        same(medians[held], cpu.medians(owners, k)[held], "medians")


def seeds(kind: str, metric: str, shape: tuple[int, int, int], weighted: bool) -> None:
    n, d, k = shape
    weights = uneven_weights(n) if weighted else None
    both = on_both(awkward(kind, n, d), weights, {**METRICS, "plain": EUCLIDEAN}[metric])
    for name, seeding in SEEDINGS.items():
        same(*(seeding(points, k, np.random.default_rng(3)) for points in both), name)
    gains = []
    for points in both:
        costs = points.costs()
        costs.add(points.take(slice(0, 1)))
        gains.append(costs.gains(points.take(slice(0, 18))))
    same(*gains, "gains")


def steps(kind: str, metric: str, shape: tuple[int, int, int]) -> None:
    """The fused update against ``core.step``, with tolerances on either side of the first shift."""
    n, d, k = shape
    gpu, cpu = on_both(awkward(kind, n, d), uneven_weights(n), METRICS[metric])
    update, start = unit_means if metric == "cosine" else means, cpu.take(np.arange(k))
    shift = ((update(cpu.partition(start))[0] - start) ** 2).sum()
    for share in 0, 1 - 1e-6, 1 + 1e-6:
        rule, expected = Rule(update, Tolerance.of(share * shift), 3), State.at(start)
        for _ in range(3):
            expected = step(cpu, expected, rule)
        found = gpu.advance(State.at(gpu.xp.asarray(start)), rule, 3)
        for parts in zip(found, expected, State._fields, strict=True):
            same(*parts)


def fit(kind: str, model: str, shape: tuple[int, int, int], weighted: bool) -> None:
    n, d, k = shape
    rows, weights = awkward(kind, n, d), uneven_weights(n) if weighted else None
    gpu, cpu = (
        MODELS[model](k, n_init=1, max_iter=40, random_state=0, device=device).fit(
            rows, sample_weight=weights
        )
        for device in ("cuda", "cpu")
    )
    same_fit(gpu, cpu)


def many_clusters(kind: str, model: str, shape: tuple[int, int, int], weighted: bool) -> None:
    """Hierarchical seeding with several groups, and no iteration to hide a difference."""
    n, d, k = shape
    rows, weights = awkward(kind, n, d), uneven_weights(n) if weighted else None
    quick = functools.partial(
        MODELS[model], k, init="hierarchical", max_iter=0, n_init=1, random_state=0
    )
    same_fit(*(quick(device=device).fit(rows, None, weights) for device in ("cuda", "cpu")))


def limited(model: str, shape: tuple[int, int, int], weighted: bool, device: str = "cuda") -> None:
    n, d, k = shape
    rows, weights = awkward("float32", n, d), np.linspace(0, 2, n) if weighted else None
    limits = {"size_min": 0.95 * n / k, "size_max": 1.05 * n / k}
    estimator = MODELS[model](k, n_init=1, max_iter=2, random_state=0, **limits)
    expected = copy.copy(estimator.set_params(device="cpu").fit(rows, sample_weight=weights))
    same_fit(estimator.set_params(device=device).fit(rows, sample_weight=weights), expected)


def batches(kind: str, metric: str, shape: tuple[int, int, int], starved_share: float) -> None:
    n, d, k = shape
    rows, sizes = awkward(kind, n, d), {"batch_size": n // 4, "init_size": 1, "max_iter": 2}
    model = functools.partial(
        MiniBatchKMeans, k, metric=metric, reassignment_ratio=starved_share, random_state=0, **sizes
    )
    gpu, cpu = (model(device=device, n_init=1).fit(rows) for device in ("cuda", "cpu"))
    assert gpu.n_steps_ == cpu.n_steps_ == 8
    same_fit(gpu, cpu)
    same(gpu.center_weights_, cpu.center_weights_, "weights")


def stacked(init: str, shape: tuple[int, int, int], on_card: bool) -> None:
    """Nine problems in one call. Their sums have unlike grids, and one suits no stack."""
    n, d, k = shape
    problems = np.random.default_rng(n).uniform(-3, 3, (9, n, d))
    problems[:3], problems[4], problems[6] = (
        problems[:3].round(1),
        1e-35 * problems[4],
        9 + problems[6],
    )
    problems[7, 0, 0], problems[8] = 1e-20, 1e4 * problems[8]
    problems = problems.astype(np.float32)
    model = functools.partial(KMeans, k, init=init, n_init=2, refine=False, random_state=0)
    given = load_cupy().asarray(problems) if on_card else problems
    alone = fit_stacked([model(device="cuda") for _ in problems], list(given))
    assert 4 in alone
    assert len(alone) < 5, "too few were stacked"
    for found, table in zip(fit_many(model(device="cuda"), given), problems, strict=True):
        assert (namespace(found.labels_) is not np) == on_card
        same_fit(found, model(device="cpu").fit(table))


def bfloat16(model: str, shape: tuple[int, int, int]) -> None:
    import ml_dtypes

    n, d, k = shape
    cells = awkward("float32", n, d).astype(ml_dtypes.bfloat16)
    cells[0, 0], rows = 1e-39, load_cupy().empty(cells.shape, cells.dtype)
    rows.set(cells)
    assert as_rows(rows) is rows, "the rows were copied"
    estimator = functools.partial(
        MODELS[model], k, n_init=1, max_iter=3, refine=False, random_state=0
    )
    gpu, cpu = estimator().fit(rows), estimator(device="cpu").fit(cells)
    same_fit(gpu, cpu)
    same(gpu.transform(rows), cpu.transform(cells), "distances")


def in_place(dtype: str, layout: str, n: int) -> None:
    """Device rows of any dtype and strides, on a stream of their own."""
    cupy, cells = load_cupy(), awkward("bytes", n, 48) // 2
    cells = (cells.astype(int) - (0 if np.dtype(dtype).kind == "u" else 64)).astype(dtype)
    model = functools.partial(KMeans, 4, n_init=1, max_iter=5, random_state=0)
    with cupy.cuda.Stream(non_blocking=True):
        whole = cupy.asarray(cells)
        fitted = model().fit(LAYOUTS[layout](whole))
        assert isinstance(fitted.labels_, cupy.ndarray), "the results left the GPU"
        same_fit(fitted, model(device="cpu").fit(LAYOUTS[layout](cells)))
        same(whole, cells, "the input")


def sharded(kind: str, model: str, shape: tuple[int, int, int], spare_bytes: int | None) -> None:
    """Every card at once, each limited to ``spare_bytes`` so that the rest must stream."""
    (n, d, k), cupy = shape, load_cupy()
    cards, pool = range(cupy.cuda.runtime.getDeviceCount()), cupy.get_default_memory_pool()
    rows, weights = awkward(kind, n, d), uneven_weights(n)
    estimator = functools.partial(MODELS[model], k, n_init=1, max_iter=4, random_state=0)

    def limit(spare: int | None) -> None:
        for card in cards:
            with cupy.cuda.Device(card):
                pool.free_all_blocks()
                pool.set_limit(size=pool.used_bytes() + spare if spare else 0)

    limit(spare_bytes)
    try:
        gpu = estimator(device=f"cuda:{','.join(map(str, cards))}").fit(rows, None, weights)
        same(gpu.predict(rows), gpu.labels_, "predict")
    finally:
        limit(None)
    same_fit(gpu, estimator(device="cpu").fit(rows, None, weights))


def far_rows(n: int, d: int) -> None:
    """``d`` clusters in the last rows of many, for offsets that 32 bits cannot hold."""
    cupy, count = load_cupy(), 2 * d
    tail, rows = awkward("bytes", count, d), cupy.zeros((n, d), np.uint8)
    rows[-count:] = cupy.asarray(tail)
    distinct = np.concatenate([np.zeros((1, d)), tail])
    model = functools.partial(KMeans, d, init=distinct[:d], max_iter=2, tol=0)
    gpu = model().fit(rows)
    cpu = model(device="cpu").fit(distinct, sample_weight=np.append(n - count, np.ones(count)))
    same(gpu.cluster_centers_, cpu.cluster_centers_, "centres")
    same(gpu.labels_[-count:], cpu.labels_[1:], "labels")


def tensors() -> None:
    """A torch tensor that is still being written, on a stream that CuPy knows nothing of."""
    import torch

    cells = awkward("float32", 20_000, 64)
    model = functools.partial(KMeans, 9, n_init=1, random_state=0)
    with torch.cuda.stream(torch.cuda.Stream()):
        source = torch.from_numpy(cells).cuda()
        tensor = torch.zeros_like(source)
        torch.cuda._sleep(10**9)
        fitted = model().fit(tensor.copy_(source).requires_grad_())
        narrow = model().fit(source.bfloat16())
        labels = fitted.predict(source)
        source.zero_()  # No kernel of ours may still be reading it.
    same_fit(fitted, model(device="cpu").fit(cells))
    same(labels, fitted.labels_, "labels")
    same_fit(narrow, model(device="cpu").fit(torch.from_numpy(cells).bfloat16().float().numpy()))


def every_check(n: int) -> Iterator[Callable[[], None]]:
    """One of each sort first, in case time runs out. ``n`` is the usual number of rows."""
    check, shapes = functools.partial, [(n, 3, 40), (n, 48, 7), (n, 77, 35), (n // 3, 784, 131)]
    yield from (check(fit, "bytes", model, (n, 48, 6), False) for model in MODELS)
    yield check(many_clusters, "float32", "k-means", (20 * n, 48, 300), False)
    yield check(many_clusters, "bytes", "k-medians", (n, 48, 40), True)
    yield check(fit, "float32", "k-means", (40 * n, 3, 12), True)  # It is refined on a coreset.
    yield check(limited, "k-means", (20 * n, 48, 12), False)
    yield check(limited, "k-medians", (n, 3, 7), True)
    yield check(stacked, "k-means++", (256, 8, 8), True)
    yield check(stacked, "random", (10 * n, 8, 256), False)
    yield check(batches, "float32", "euclidean", (8 * n, 48, 100), 0.01)
    yield check(batches, "bytes", "cosine", (8 * n, 77, 9), 0.9)
    yield check(drifting_labels, "float32", "euclidean", (200 * n, 128, 1024))
    yield check(float32_distances, "float32", "euclidean", (10 * n, 128, 256))
    yield check(ranks, "float32", "euclidean", (10 * n, 128, 256), 10)
    yield from (check(in_place, "float32", layout, n) for layout in LAYOUTS)
    for kind in KINDS:
        for metric in METRICS:
            yield from (check(labels, kind, metric, shape) for shape in [(1, 1, 1), *shapes])
            yield check(drifting_labels, kind, metric, shapes[3])
            yield check(ranks, kind, metric, shapes[2], 3)
            yield check(arcs, kind, metric, shapes[2])
            if kind in FLOAT32_KINDS:
                yield check(float32_distances, kind, metric, shapes[2])
        yield check(variance, kind, shapes[2][:2])
        for weighted, shape in (False, shapes[0]), (True, shapes[2]):
            yield check(totals, kind, shape, weighted)
            yield check(steps, kind, "cosine" if weighted else "euclidean", shape)
            yield from (check(seeds, kind, each, shape, weighted) for each in [*METRICS, "plain"])
            yield from (check(fit, kind, model, (n, shape[1], 6), weighted) for model in MODELS)
    for dtype in "u1", "i1", "u2", "i2", "f2", "i4", "u4", "u8", "f8":
        yield from (check(in_place, dtype, layout, n) for layout in LAYOUTS)

"""A table of mixed columns, from its file to ``--out``, beside a pandas and scikit-learn script."""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from bench.measure import run_python
from bench.race import Problem, Race

_SCRIPT = """
import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.preprocessing import OneHotEncoder, StandardScaler
table = pd.read_csv("table.csv")
numbers = table.filter(regex="age|income|spend|visits|tenure|score").astype(float)
numbers["joined"] = pd.to_datetime(table["joined"]).astype("int64")
X = np.hstack([
    StandardScaler().fit_transform(numbers.fillna(numbers.mean())),
    (table[["member"]] == "yes").to_numpy(),
    OneHotEncoder(sparse_output=False).fit_transform(table[["plan", "region", "channel"]]),
]).astype(np.float32)
model = KMeans({k}, random_state=0).fit(X)
table["cluster"] = model.labels_
table["distance"] = np.linalg.norm(X - model.cluster_centers_[model.labels_], axis=1)
table.to_csv("out.csv", index=False)
"""


def customers(n_rows: int, k: int) -> tuple[pd.DataFrame, np.ndarray]:
    """An ID, six measurements, a flag, three categories and a date; and each row's segment."""
    rng = np.random.default_rng(0)
    segment = rng.integers(k, size=n_rows)

    def about(mean: float, spread: float) -> np.ndarray:
        return mean + spread * (rng.normal(size=k)[segment] + 0.5 * rng.normal(size=n_rows))

    def level(name: str, n_levels: int) -> np.ndarray:
        usual, other = rng.integers(n_levels, size=k)[segment], rng.integers(n_levels, size=n_rows)
        names = np.array([f"{name} {number}" for number in range(n_levels)], object)
        return names[np.where(rng.random(n_rows) < 0.6, usual, other)]

    columns = {
        "customer_id": np.arange(n_rows) + 10**6,
        "age": about(45, 8).astype(int),
        "income": np.where(rng.random(n_rows) < 0.01, np.nan, about(60_000, 12_000).round(2)),
        "spend": about(900, 200).round(2),
        "visits": about(30, 6).astype(int),
        "tenure": about(50, 10).astype(int),
        "score": about(0, 1).round(3),
        "member": np.where(about(0, 1) > 0, "yes", "no"),
        "plan": level("plan", 4),
        "region": level("region", 12),
        "channel": level("channel", 3),
        "joined": (np.datetime64("2020-01-01") + about(0, 300).astype(int)).astype(str),
    }
    return pd.DataFrame(columns), segment


def mixed_table(problem: Problem) -> Race:
    table, segment = customers(len(problem.X), problem.k)
    table.to_csv("table.csv", index=False)
    command = f"cluster table.csv -k {problem.k} --categories --out out.csv"

    def quality(process) -> dict[str, float]:
        labels = pd.read_csv("out.csv", usecols=["cluster"])["cluster"]
        memory = {"peak MB": process.peak_bytes // 10**6} if process.peak_bytes else {}
        return {"ARI": adjusted_rand_score(segment, labels), **memory}

    script = partial(run_python, "-c", _SCRIPT.format(k=problem.k))
    return Race(
        partial(run_python, "-m", "gpukmeans_cli", *command.split(), "--device", problem.device),
        {"pandas and scikit-learn script": lambda: script},
        quality,
    )

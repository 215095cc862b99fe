import numpy as np
import pandas as pd
import pytest


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def customers(rng):
    """Three segments, which show in age, plan and the date."""
    segment = np.arange(300) % 3
    joined = np.datetime64("2020-01-13") + 400 * segment + rng.integers(30, size=300)
    return pd.DataFrame(
        {
            "id": np.arange(300),
            "name": [f"n{row}" for row in range(300)],
            "age": (25 + 20 * segment + rng.normal(0, 2, 300)).round(1),
            "spend": rng.lognormal(3 + segment, 0.3).round(2),
            "member": rng.random(300) < 0.1,
            "plan": np.array(["basic", "plus", "max"])[segment],
            "joined": joined.astype("datetime64[s]"),
        }
    )

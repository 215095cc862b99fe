import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image


@pytest.mark.parametrize("features", ["raw", "gradient"])
def test_a_model_of_resized_photographs_takes_one_of_any_size(cli, features):
    for name, size in [("old/1.png", (20, 30)), ("old/2.png", (90, 70)), ("new/1.png", (180, 140))]:
        Path(name).parent.mkdir(exist_ok=True)
        photo = Image.new("RGB", size, "blue")
        photo.paste(
            "yellow", (0, 0, size[0], 9) if size[0] == 20 else (0, 0, size[0] // 2, size[1])
        )
        photo.save(name)
    fit = cli(f"cluster old -k 2 --features {features} --save m.npz --out old.npy --json")
    assert json.loads(fit.out)["n_samples"] == 2
    assert "resized" in cli("predict m.npz new --out new.npy").err
    assert np.load("new.npy").tolist() == [np.load("old.npy")[1]]

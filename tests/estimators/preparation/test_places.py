import numpy as np
import pandas as pd
import pytest
from sklearn.metrics.pairwise import euclidean_distances, haversine_distances

from gpukmeans import KMeans, Preparation, Prepared, metrics, read
from gpukmeans.methods import Method


def towns(rng, first_longitude):
    """Four towns 2 km wide, a degree apart on one parallel."""
    town = np.arange(200) % 4
    longitude = first_longitude + town + rng.normal(0, 0.01, 200)
    return pd.DataFrame({"lat": rng.normal(48, 0.006, 200), "lon": longitude}), town


def kilometres(one, other):
    return 6371.0088 * haversine_distances(np.radians(one), np.radians(other))


@pytest.mark.parametrize(("first", "least"), [(2, -180), (179, -180), (179, 0)])
def test_towns_are_found_by_ground_distance(rng, first, least):
    frame, town = towns(rng, first)
    frame["lon"] = (frame["lon"] - least) % 360 + least
    fit = Method().fit(read(frame), 4, random_state=0)
    assert metrics.ari(town, fit.model.labels_) == 1
    assert fit.model.preparation.kinds_ == ["latitude", "longitude"]
    assert ((least <= fit.centers[:, 1]) & (fit.centers[:, 1] <= least + 360)).all()
    to_centres = kilometres(frame, fit.centers)
    np.testing.assert_allclose(fit.distances(), to_centres.min(axis=1), atol=1e-6)
    np.testing.assert_allclose(fit.model.transform(frame), to_centres, rtol=1e-3, atol=1e-3)
    assert fit.distances().max() < 4


def test_places_anywhere_are_restored(rng):
    frame = pd.DataFrame(rng.uniform([-180, -90], [180, 90], (99, 2)), columns=["Lng", "Latitude"])
    preparation = Preparation().fit(frame)
    np.testing.assert_allclose(preparation.inverse_transform(preparation.transform(frame)), frame)


def test_beside_other_features_a_place_is_to_scale_and_counts_as_two(rng):
    frame, _ = towns(rng, 2)
    rows = Preparation().fit_transform(frame.add_prefix("home_").assign(age=rng.normal(40, 9, 200)))
    assert rows[:, 1:].var(axis=0).sum() == pytest.approx(2)
    ratios = euclidean_distances(rows[:1, 1:], rows[1:, 1:]) / kilometres(frame[:1], frame[1:])
    np.testing.assert_allclose(ratios, ratios.mean(), rtol=1e-3)


def test_a_missing_longitude_stays_near_the_date_line(rng):
    frame, _ = towns(rng, 178.5)
    frame["lon"] = (frame["lon"] + 180) % 360 - 180
    frame.loc[0, "lon"] = None
    assert Method().fit(read(frame), 4, random_state=0).distances().max() < 100


def test_names_alone_do_not_make_a_place(rng):
    frame = pd.DataFrame({"lat": rng.normal(500, 9, 50), "long": rng.normal(9, 1, 50)})
    assert Prepared(KMeans(2)).fit(frame).preparation.kinds_ == ["measurement"] * 2

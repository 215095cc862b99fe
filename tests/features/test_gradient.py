import numpy as np
import pytest
from scipy import ndimage, sparse
from scipy.spatial.distance import cdist

from gpukmeans import InputError, datasets, features, progress
from tests import fake_gpu


@pytest.fixture(scope="module")
def digits():
    return datasets.load_mnist(200)[0].reshape(-1, 28, 28)


def test_an_image_has_the_same_bits_in_any_company(digits):
    together = features.gradient(digits)
    assert together.dtype == np.float32
    np.testing.assert_allclose(np.linalg.norm(together, axis=1), 1, rtol=1e-5)
    np.testing.assert_array_equal(features.gradient(digits[::-3]), together[::-3])
    np.testing.assert_array_equal(features.gradient(digits[7:8]), together[7:8])


@pytest.mark.parametrize(
    "change",
    [
        lambda images: 255 - images,
        lambda images: images / np.float32(255),
        lambda images: images.astype(np.int16) - 1000,
        lambda images: (images - 127.5) * 1.4e306,
        lambda images: images * 1e-300,
        lambda images: images.tolist(),
        lambda images: np.pad(images, [(0, 0), (30, 1), (0, 9)]),
    ],
)
def test_range_polarity_and_place_do_not_matter(digits, change):
    expected = features.gradient(digits[:20])
    np.testing.assert_allclose(features.gradient(change(digits[:20])), expected, atol=2e-3)


@pytest.mark.parametrize(
    "change",
    [
        lambda image: ndimage.zoom(image, 7, order=1),
        lambda image: ndimage.zoom(image, (1.2, 1.4), order=1),
        lambda image: ndimage.affine_transform(
            image, [[1, 0], [0.3, 1]], (0, 0), (28, 40), order=1
        ),
        lambda image: image + np.random.default_rng(0).normal(0, 8, image.shape),
    ],
    ids=["large", "oblong", "slanted", "noisy"],
)
def test_a_changed_image_stays_nearest_to_its_original(digits, change):
    changed = features.gradient([change(image) for image in digits[:40].astype(float)])
    nearest = cdist(changed, features.gradient(digits)).argmin(axis=1)
    assert (nearest == np.arange(40)).mean() >= 0.9


def test_a_bar_has_edges_that_face_only_its_sides():
    bar = np.zeros((1, 40, 40))
    bar[0, 2:38, 17:23] = 1
    middle = features.gradient(bar).reshape(16, 7, 7)[:, 3]
    assert middle[0].argmax() < 3 < middle[8].argmax()  # Brighter to the right, then to the left.
    assert set(np.argsort(middle.max(axis=1))[-2:]) == {0, 8}


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (2, 2), (3, 500), (500, 3), (8, 8)])
def test_any_shape_works_and_a_blank_image_gives_zeros(shape):
    images = np.random.default_rng(0).random((6, *shape))
    images[0], images[1], images[2] = 0, 7, 0
    images[2, -1, -1] = 1
    images.flags.writeable = False
    found = features.gradient(images)
    assert found.shape == (6, 784)
    assert not found[:2].any()
    np.testing.assert_allclose(np.linalg.norm(found[2:], axis=1), shape != (1, 1), rtol=1e-5)


@pytest.mark.parametrize(
    ("images", "message"),
    [
        (np.ones((5, 784)), r"reshape\(-1, height, width\)"),
        (np.ones((5, 8, 8, 3)), "average the channels"),
        (sparse.csr_array(np.eye(3)), "need grey images"),
        (np.ones((0, 8, 8)), "no pixels"),
        (np.array([[[1.0]], [[np.nan]]]), "Image 1 .* NaN"),
        (np.full((1, 2, 2), "a"), "Convert them to numbers"),
    ],
)
def test_bad_images_are_explained(images, message):
    with pytest.raises(InputError, match=message):
        features.gradient(images)


def test_progress_runs_to_the_end(digits):
    events = []
    with progress.follow(events.append):
        features.gradient(digits)
    assert events[-1].stage == "features"
    assert events[-1].done == events[-1].total > 1


def test_cuda_agrees_with_the_cpu(digits):
    expected = features.gradient(digits[:20], device="cpu")
    fake_gpu.require_emulator()
    with fake_gpu.installed() as machine:
        from_host = features.gradient(digits[:20], device="cuda")
        from_gpu = features.gradient(machine.cupy.asarray(digits[:20])).get()
    np.testing.assert_allclose(from_host, expected, atol=1e-4)
    np.testing.assert_array_equal(from_gpu, from_host)

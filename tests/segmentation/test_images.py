import struct
import zlib

import numpy as np
import pytest
import scipy.io
from PIL import Image, ImageCms

from gpukmeans import ClusteringWarning, InputError, KMeans, KMedians, files
from gpukmeans.estimators.starts import PLAIN_LLOYD
from gpukmeans.segmentation import image_writer, label_map_writer, palette_writer, segment
from tests import fake_gpu

PHOTO = np.random.default_rng(0).integers(0, 8, (12, 16, 3), np.uint8) * 32
RED_AND_BLUE = np.uint8([[[255, 0, 0, 255], [0, 0, 255, 255], *[[0, 255, 0, 0]] * 6]])
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
# With its red and blue primaries swapped, a profile shows whether it was applied.
SWAPPED = SRGB.replace(b"rXYZ", b"____").replace(b"bXYZ", b"rXYZ").replace(b"____", b"bXYZ")


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(path, result, writer=image_writer):
    files.write_together([(path, writer(path, result))])
    with Image.open(path) as image:
        return image.copy()


@pytest.mark.parametrize(("method", "estimator"), [("kmeans", KMeans), ("kmedians", KMedians)])
def test_colours_are_a_fixed_point_of_a_fit_on_every_pixel(method, estimator):
    result = segment(PHOTO, 5, method=method)
    model = estimator(5, init=result.centers).fit(PHOTO.reshape(-1, 3))
    assert model.inertia_ == pytest.approx(result.inertia)
    np.testing.assert_allclose(model.cluster_centers_, result.centers)
    np.testing.assert_array_equal(result.image, result.palette[result.labels])
    np.testing.assert_array_equal(result.sizes, np.bincount(result.labels.ravel()))
    assert (np.diff(result.centers.sum(axis=1)) >= 0).all()


@pytest.mark.parametrize(("method", "estimator"), [("kmeans", KMeans), ("kmedians", KMedians)])
@pytest.mark.parametrize("outlier", [0, 1e6])
def test_many_colours_cost_no_more_than_a_plain_fit(method, estimator, outlier):
    image = np.random.default_rng(0).beta(2, 5, (200, 200, 3))
    image[0, 0] = outlier
    result, rows = segment(image, 6, method=method), image.reshape(-1, 3)
    plain = estimator(6, n_init=1, random_state=0, **PLAIN_LLOYD).fit(rows)
    assert result.inertia < 1.02 * plain.inertia_
    plain.cluster_centers_ = result.centers
    np.testing.assert_array_equal(result.labels.ravel(), plain.predict(rows))


def test_every_kind_of_input_gives_one_result():
    Image.fromarray(PHOTO).save("a.png")
    np.save("a.npy", PHOTO)
    scipy.io.savemat("a.mat", {"A": PHOTO})
    expected = segment(PHOTO, 4).labels
    for source in ("a.png", "a.npy", "a.mat", Image.fromarray(PHOTO), PHOTO.tolist(), PHOTO / 256):
        np.testing.assert_array_equal(segment(source, 4).labels, expected)


def test_gray_uses_the_usual_luma():
    primaries = np.eye(3, dtype=np.uint8)[None] * 255
    for source in (primaries, Image.fromarray(primaries)):
        assert segment(source, 3, gray=True).palette.tolist() == [29, 76, 150]


@pytest.mark.parametrize("name", ["out.png", "out.tif"])
def test_16_bits_stay_16_bits(name):
    levels = np.uint16([[300, 20_000, 60_000]])
    Image.fromarray(levels).save("in.png")
    np.testing.assert_array_equal(written(name, segment("in.png", 3)), levels)


def test_a_transparent_16_bit_level_stays_transparent():
    Image.fromarray(np.uint16([[0, 7, 60_000]])).save("in.png", transparency=7)
    written("out.png", segment("in.png", 2))
    assert segment("out.png", 2).labels.tolist() == [[0, -1, 1]]


@pytest.mark.parametrize("name", ["out.png", "out.tif", "out.webp", "out.gif", "out.jpg"])
@pytest.mark.filterwarnings("ignore:JPEG blurs")
def test_exif_turns_the_image_and_goes_no_further(name, tmp_path):
    exif = Image.Exif()
    exif[0x0112], exif[0x8825] = 6, {18: "secret place"}
    Image.fromarray(PHOTO[:2, :4]).save("in.jpg", exif=exif, comment="secret note")
    result = segment("in.jpg", 2)
    assert result.labels.shape == (4, 2)
    assert written(name, result).size == (2, 4)
    assert b"secret" in (tmp_path / "in.jpg").read_bytes()
    assert b"secret" not in (tmp_path / name).read_bytes()


@pytest.mark.parametrize("name", ["out.png", "out.tif", "out.webp", "out.gif"])
def test_transparent_pixels_take_no_part(name):
    Image.fromarray(RED_AND_BLUE).save("in.png")
    result = segment("in.png", 2)
    assert sorted(result.palette.tolist()) == [[0, 0, 255], [255, 0, 0]]
    assert (result.labels[0, 2:] == -1).all()
    pixels = np.asarray(written(name, result).convert("RGBA"))
    np.testing.assert_array_equal(pixels[:, :2], RED_AND_BLUE[:, :2])
    np.testing.assert_array_equal(pixels[..., 3], RED_AND_BLUE[..., 3])


@pytest.mark.parametrize(("opacities", "mode"), [(3, "P"), (255, "RGBA")])
def test_partial_transparency_is_kept(opacities, mode):
    pixels = np.random.default_rng(0).integers(1, [256] * 3 + [opacities], (30, 30, 4), np.uint8)
    result = segment(pixels, 4)
    image = written("out.png", result)
    assert image.mode == mode
    np.testing.assert_array_equal(image.convert("RGBA"), result.image)


@pytest.mark.parametrize("name", ["out.png", "out.tif", "out.gif", "out.bmp"])
def test_output_is_indexed(name):
    result = segment(PHOTO, 5)
    image = written(name, result)
    assert image.mode == "P"
    np.testing.assert_array_equal(image.convert("RGB"), result.image)


def test_floats_up_to_1_are_written_from_black_to_white():
    image = written("out.png", segment(np.array([[0, 0.2, 1]]), 3))
    assert np.asarray(image.convert("L")).tolist() == [[0, 51, 255]]


def test_a_profile_is_embedded_or_else_applied():
    Image.new("RGB", (2, 2), "red").save("in.png", icc_profile=SWAPPED)
    result = segment("in.png", 1)
    assert written("out.png", result).info["icc_profile"] == SWAPPED
    assert written("out.gif", result).convert("RGB").getpixel((0, 0)) == (0, 0, 255)
    assert segment("in.png", 1, gray=True).palette.tolist() == [29]


def test_label_maps_and_palettes(tmp_path):
    result = segment(np.uint8([[[9, 255], [200, 255], [0, 0]]]), 2)
    assert np.asarray(written("a.png", result, label_map_writer)).tolist() == [[0, 1, 2]]
    assert np.asarray(written("a.tif", result, label_map_writer)).tolist() == [[0, 1, -1]]
    writers = {"a.csv": label_map_writer, "b.csv": palette_writer}
    files.write_together((name, writer(name, result)) for name, writer in writers.items())
    assert (tmp_path / "a.csv").read_text() == "0,1,-1\n"
    assert (tmp_path / "b.csv").read_text() == "grey\n9\n200\n"


@pytest.mark.parametrize("white", [np.uint8(255), np.uint16(65_535), np.float32(1)])
def test_colours_have_hex_codes(white, tmp_path):
    result = segment(np.uint8([[[0, 0, 1], [1, 1, 0]]]) * white, 2)
    assert result.hex_codes == ["#0000ff", "#ffff00"]
    files.write_together([("a.csv", palette_writer("a.csv", result))])
    header, first, _ = (tmp_path / "a.csv").read_text().splitlines()
    *levels, code = first.split(",")
    assert (header, [*map(float, levels)], code) == ("red,green,blue,hex", [0, 0, white], "#0000ff")
    assert written("out.png", result).convert("RGB").getpixel((1, 0)) == (255, 255, 0)


def test_notes():
    with pytest.warns(ClusteringWarning, match="only 2 distinct values"):
        assert segment([[1, 1, 5]], 4).palette.tolist() == [1, 5]
    with pytest.warns(ClusteringWarning, match="JPEG"):
        image_writer("out.jpg", segment(PHOTO, 2))
    Image.fromarray(PHOTO).save("in.tif", save_all=True, append_images=[Image.new("L", (3, 3))])
    with pytest.warns(ClusteringWarning, match="several frames"):
        assert segment("in.tif", 2).labels.shape == PHOTO.shape[:2]


@pytest.mark.parametrize(
    ("image", "name", "cause"),
    [
        (RED_AND_BLUE, "out.jpg", "cannot hold transparency"),
        (np.uint16([[300, 60_000]]), "out.gif", "values from 300 to 60000"),
        (np.uint16([[300, 60_000]]), "out.jpg", r"8 bits a channel.* in \.png or \.tif\.$"),
        (np.uint16([[[300, 9], [60_000, 9], [0, 0]]]), "out.jpg", r"name in \.npy\.$"),
        (np.uint16([[[300, 1], [60_000, 1], [0, 0]]]), "out.jpg", r"name in \.png\.$"),
        (np.uint16([[[300, 1], [60_000, 1], [0, 0]]]), "out.tif", r"name in \.png\.$"),
        (np.array([[-1.5, 2]]), "out.png", r"End the name in \.tif"),
        (np.array([[1e-4, 1e-3]]), "out.png", "2 values from 0.0001"),
        (PHOTO, "out.txt", "Cannot write"),
    ],
)
def test_a_format_that_would_lose_something_is_refused(image, name, cause):
    with pytest.raises(InputError, match=cause):
        image_writer(name, segment(image, 2))


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (np.zeros((3, 8, 8)), "not one image"),
        (np.zeros((0, 4)), "not one image"),
        (np.zeros((60, 8, 8)), "not one image"),
        (np.float32([[0, 1], [np.inf, 2]]), "inf at row 1, column 0"),
        (np.full((2, 2), np.nan), "lacks data"),
        (np.zeros((2, 2, 4)), "transparent"),
        (np.broadcast_to(np.uint8(0), (20_000, 20_000)), "limit"),
        ("absent.png", "does not exist"),
    ],
)
def test_bad_images(image, cause):
    with pytest.raises(InputError, match=cause):
        segment(image, 2)


@pytest.mark.parametrize("side", [11_000, 100_000])
def test_a_huge_image_is_refused_from_its_header(side, tmp_path):
    Image.new("L", (1, 1)).save("in.png")
    data = bytearray((tmp_path / "in.png").read_bytes())
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "in.png").write_bytes(data)
    with pytest.raises(InputError, match="over 120,000,000 pixels"):
        segment("in.png", 2)
    with pytest.raises(InputError, match="over 120,000,000 pixels"):
        files.read(tmp_path)


def test_damaged_files(tmp_path):
    Image.fromarray(PHOTO).save(path := tmp_path / "in.png")
    for data, cause in [(path.read_bytes()[:99], "truncated"), (b"<html>", "a web page")]:
        path.write_bytes(data)
        with pytest.raises(InputError, match=cause):
            segment(path, 2)


@pytest.mark.parametrize("gray", [False, True])
def test_cuda_gives_the_cpus_labels(gray):
    fake_gpu.require_emulator()
    with fake_gpu.installed():
        result = segment(PHOTO, 3, gray=gray, n_init=1, device="cuda")
    assert result.device == "cuda:0"
    expected = segment(PHOTO, 3, gray=gray, n_init=1, device="cpu")
    np.testing.assert_array_equal(result.labels, expected.labels)

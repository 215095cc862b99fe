import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from gpukmeans import InputError
from gpukmeans.files import read

TILES = np.random.default_rng(0).integers(1, 999, (3, 8, 9, 5), np.uint16)


@pytest.mark.parametrize("scale", [1, 20])
def test_photographs_of_mixed_sizes_are_resized(tmp_path, scale):
    turned = Image.Exif()
    turned[274] = 6
    photo = Image.new("RGB", (16 * scale, 8 * scale), "black")
    photo.paste("white", (0, 0, 8 * scale, 8 * scale))
    photo.save(tmp_path / "1.png")
    photo.save(tmp_path / "2.jpg", exif=turned, quality=95)
    data = read(tmp_path)
    assert "resized to one size, 64 x 64" in data.notes[-1]
    left, top = data.X.reshape(2, 64, 64, 3)
    assert_array_equal(left[..., 0], np.broadcast_to(255 * (np.arange(64) < 32), (64, 64)))
    assert abs(top.astype(int) - left.swapaxes(0, 1)).mean() < 3


def test_a_later_folder_gets_the_size_that_the_first_was_given(tmp_path):
    Image.new("RGB", (9, 9), "red").save(tmp_path / "1.png")
    Image.new("L", (90, 70), 7).save(tmp_path / "2.png")
    fitted = read(tmp_path)
    (tmp_path / "1.png").unlink()
    assert_array_equal(read(tmp_path, columns=fitted.choice).X, fitted.X[1:])


def test_every_band_and_page_of_a_tiff_is_read(tmp_path):
    first, second, third = TILES
    grey = {"photometric": "minisblack"}
    tifffile.imwrite(tmp_path / "1.tif", first, planarconfig="contig", **grey)
    tifffile.imwrite(tmp_path / "2.tif", np.moveaxis(second, 2, 0), planarconfig="separate", **grey)
    tifffile.imwrite(tmp_path / "3.tif", np.moveaxis(third, 2, 0), byteorder=">", **grey)
    assert_array_equal(read(tmp_path).X, TILES.reshape(3, -1), strict=True)

    tifffile.imwrite(tmp_path / "4.tif", first[:4], planarconfig="contig", **grey)
    means = read(tmp_path).X.reshape(4, -1, 5).mean(axis=1)
    assert_allclose(means[3], first[:4].mean(axis=(0, 1)), rtol=0.02)
    Image.new("L", (9, 8)).save(tmp_path / "5.png")
    with pytest.raises(InputError, match=r"5 bands of .*5\.png has 1 band of uint8"):
        read(tmp_path)


@pytest.mark.parametrize("nodata", [np.int16(-9999), np.uint8(255)])
def test_no_data_is_missing(tmp_path, nodata):
    declared = [(42113, "s", 0, str(nodata))]
    for name, tile in [("1.tif", [[5, nodata]]), ("2.tif", [[7, 8]])]:
        tifffile.imwrite(tmp_path / name, np.array(tile, nodata.dtype), extratags=declared)
    with pytest.raises(InputError, match="NaN"):
        read(tmp_path)
    assert read(tmp_path, missing="mean").X.tolist() == [[5, 8], [7, 8]]


def test_frames_that_are_not_read_are_named(tmp_path):
    first, second = (Image.new("L", (4, 4), level) for level in (0, 9))
    first.save(tmp_path / "1.gif", save_all=True, append_images=[second])
    assert "Only the first frame" in read(tmp_path).notes[-1]

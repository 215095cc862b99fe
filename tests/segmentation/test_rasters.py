from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps

from gpukmeans import ClusteringWarning, InputError, files
from gpukmeans.segmentation import image_writer, label_map_writer, segment

RNG = np.random.default_rng(0)
GEOTAGS = [
    (33550, 12, 3, (30.0, 30.0, 0.0), True),
    (33922, 12, 6, (0.0, 0.0, 0.0, 5e5, 4e6, 0.0), True),
    (34735, 3, 8, (1, 1, 0, 1, 3072, 0, 1, 32633), True),
    (34737, 2, 7, "UTM 33|", True),
]


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def _without_codecs(monkeypatch):
    monkeypatch.setattr("gpukmeans.files.tiff.find_spec", lambda _: None)


def halves(n_bands, dtype="u1"):
    """Only the last band parts the left from the right."""
    bands = RNG.integers(40, 44, (20, 24, n_bands)).astype(dtype)
    bands[:, 12:, -1] = 120
    return bands


def save(values, nodata=None, tags=(), **options):
    declared = [] if nodata is None else [(42113, "s", 0, str(nodata), True)]
    options.setdefault("photometric", "minisblack")
    if values.ndim == 3 and options["photometric"] == "minisblack":
        options.setdefault("planarconfig", "contig")
    tifffile.imwrite("in.tif", values, extratags=[*tags, *declared], **options)
    return "in.tif"


def written(result, writer=image_writer):
    files.write_together([("out.tif", writer("out.tif", result))])
    with tifffile.TiffFile("out.tif") as file:
        return file.asarray(), {tag.code: tag.value for tag in file.pages[0].tags}


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "f4", "f8"])
@pytest.mark.parametrize("n_bands", [1, 2, 3, 4, 7])
@pytest.mark.parametrize(
    "layout",
    [
        {},
        {"planarconfig": "separate", "compression": "zlib", "byteorder": ">"},
        {"tile": (16, 16), "compression": "lzw", "predictor": True, "bigtiff": True},
    ],
)
def test_every_band_is_read_in_any_layout(dtype, n_bands, layout):
    if layout.get("compression") == "lzw":
        pytest.importorskip("imagecodecs")
    bands = np.squeeze(halves(n_bands, dtype))
    is_planar = "planarconfig" in layout and n_bands > 1
    result = segment(save(np.moveaxis(bands, 2, 0) if is_planar else bands, **layout), 2, n_init=1)
    assert_array_equal(result.original, bands, strict=True)
    assert_array_equal(result.labels, np.broadcast_to(np.arange(24) >= 12, (20, 24)))
    if n_bands > 1:
        assert_array_equal(written(result)[0], result.image, strict=True)


@pytest.mark.parametrize("how", ["at once", "one by one", "bands last", "ImageJ"])
def test_grey_pages_are_bands(how):
    bands = halves(6)
    pages = np.moveaxis(bands, 2, 0)
    if how == "one by one":
        for page in pages:
            tifffile.imwrite("in.tif", page, append=True)
    else:
        tifffile.imwrite("in.tif", bands if how == "bands last" else pages, imagej=how == "ImageJ")
    with pytest.warns(ClusteringWarning, match="read as 6 bands"):
        assert_array_equal(segment("in.tif", 2).original, bands)


@pytest.mark.parametrize("axes", ["ZYX", "TCYX", "CZYX"])
def test_of_times_and_depths_the_first_is_taken(axes):
    stack = RNG.integers(0, 999, (2, 5, 6, 7)[-len(axes) :], np.uint16)
    tifffile.imwrite("in.tif", stack, ome=True, photometric="minisblack", metadata={"axes": axes})
    with pytest.warns(ClusteringWarning) as notes:
        result = segment("in.tif", 2)
    assert "several frames" in str(notes[0].message)
    first = stack[:, 0] if axes == "CZYX" else stack[0]
    assert_array_equal(result.original, first if first.ndim == 2 else np.moveaxis(first, 0, 2))


def test_a_fourth_band_is_alpha_only_if_declared():
    bands = halves(4)
    result = segment(save(bands, photometric="rgb", extrasamples=["unspecified"]), 2)
    assert result.palette.shape == (2, 4)
    with pytest.raises(InputError, match=r"cannot hold 4 bands.*\.tif"):
        image_writer("out.png", result)
    with pytest.raises(InputError, match="only 3 can be turned grey"):
        segment("in.tif", 2, gray=True)
    save(bands, tags=GEOTAGS, photometric="rgb", extrasamples=["unassalpha"])
    with pytest.warns(ClusteringWarning, match="alpha=False"):
        assert segment("in.tif", 2).palette.shape == (2, 3)
    assert_array_equal(segment("in.tif", 2, alpha=False).labels, result.labels)


@pytest.mark.parametrize(
    ("dtype", "n_bands", "declared", "held"),
    [
        ("i2", 1, -9999, -9999),
        ("u1", 1, 255, 255),
        ("u1", 3, 0, 0),
        ("u2", 5, "0.0", 0),
        ("f4", 1, "-3.40282e+38", np.finfo("f4").min),
        ("f4", 2, -99.9, -99.9),
        ("f8", 1, np.finfo("f8").min, np.finfo("f8").min),
        ("f4", 5, "nan", np.nan),
        ("f4", 1, None, np.nan),
    ],
)
def test_pixels_without_data_are_left_out_and_stay_so(dtype, n_bands, declared, held):
    bands = halves(n_bands, dtype)
    expected = segment(bands[5:], 2, alpha=False)
    bands[:5, :, 0] = held
    photometric = "rgb" if n_bands == 3 else "minisblack"
    result = segment(save(np.squeeze(bands), declared, GEOTAGS, photometric=photometric), 2)
    assert_array_equal(result.palette, expected.palette, strict=True)
    assert_array_equal(result.labels, np.vstack([np.full((5, 24), -1), expected.labels]))

    painted, tags = written(result)
    assert_array_equal(painted[5:], expected.image, strict=True)
    assert_array_equal(painted[:5], np.array(held, dtype))
    assert_array_equal(float(tags[42113]), np.array(held, dtype))
    labels, label_tags = written(result, label_map_writer)
    assert_array_equal(labels, result.labels)
    assert label_tags[42113] == "-1"
    for code, _, _, value, _ in GEOTAGS:
        assert tags[code] == label_tags[code] == value


def test_a_big_endian_file_keeps_its_place_on_the_map():
    tags = written(segment(save(halves(2), tags=GEOTAGS, byteorder=">"), 2))[1]
    assert [tags[tag[0]] for tag in GEOTAGS] == [tag[3] for tag in GEOTAGS]


@pytest.mark.parametrize(
    ("dtype", "declared"), [("f4", float(np.finfo("f4").min)), ("u8", 2**64 - 1)]
)
def test_a_tile_that_was_never_written_has_no_data(dtype, declared):
    tiles = iter([np.full((16, 16), 7, dtype), None])
    options = {"shape": (16, 32), "dtype": dtype, "tile": (16, 16), "compression": "zlib"}
    tifffile.imwrite("in.tif", tiles, extratags=[(42113, "s", 0, str(declared), True)], **options)
    assert_array_equal(segment("in.tif", 1).labels, np.tile(np.repeat([0, -1], 16), (16, 1)))


@pytest.mark.parametrize(("dtype", "photometric"), [("?", "minisblack"), ("u1", "miniswhite")])
def test_no_data_is_found_among_levels_that_a_viewer_changes(dtype, photometric):
    result = segment(save(np.array([[0, 1, 0]], dtype), 1, photometric=photometric), 1)
    assert result.labels.tolist() == [[0, -1, 0]]


def test_levels_that_float32_would_merge_are_written_as_they_are():
    levels = 5000 + np.array([[0, 1e-6, 2e-6]])
    assert_array_equal(written(segment(save(levels), 3))[0], levels, strict=True)


def test_a_picture_shows_no_data_as_transparent():
    result = segment(save(np.int16([[-9999, 100, 900]]), -9999), 2)
    files.write_together([("out.png", image_writer("out.png", result))])
    assert segment("out.png", 2).labels.tolist() == [[-1, 0, 1]]


def test_no_segment_takes_the_no_data_value():
    assert segment(save(np.int16([[-1, 0, 1]]), 0), 1).image.tolist() == [[1, 0, 1]]


def test_a_no_data_value_beyond_the_dtype_hides_nothing():
    assert segment(save(np.uint8([[0, 241]]), -9999), 2).labels.tolist() == [[0, 1]]


def test_an_index_can_stand_for_no_data():
    colours = RNG.integers(0, 256, (3, 256), np.uint16) * 257
    save(np.uint8([[1, 2, 3]]), 2, photometric="palette", colormap=colours)
    assert (segment("in.tif", 2).labels < 0).tolist() == [[False, True, False]]


def test_masks_hide_pixels_and_overviews_are_no_frames():
    bands, shown = halves(5), np.arange(20 * 24).reshape(20, 24) % 3 > 0
    with tifffile.TiffWriter("in.tif") as file:
        options = {"photometric": "minisblack", "planarconfig": "contig", "metadata": None}
        file.write(bands, **options)
        file.write(shown, photometric="mask", subfiletype=4, metadata=None)
        file.write(bands[::2, ::2], subfiletype=1, **options)
    result = segment("in.tif", 2)
    assert_array_equal(result.labels >= 0, shown)
    masked = np.ma.masked_array(bands, np.dstack([~shown] * 5))
    assert_array_equal(segment(masked, 2).labels, result.labels)
    written(result)
    assert_array_equal(segment("out.tif", 2).labels, result.labels)


@pytest.mark.parametrize("turn", range(1, 9))
def test_a_raster_is_turned_as_a_picture_is(turn):
    levels = RNG.integers(0, 999, (3, 5), np.uint16)
    picture = Image.fromarray(levels)
    picture.getexif()[274] = turn
    result = segment(save(levels, tags=[(274, "H", 1, turn, True)]), 2)
    assert_array_equal(result.original, ImageOps.exif_transpose(picture))


def test_many_bands_go_to_their_nearest_centres():
    bands = RNG.normal(size=(70, 80, 6)) + 9 * RNG.integers(0, 3, (70, 80, 1))
    result = segment(bands, 3)
    costs = ((bands[:, :, None] - result.centers) ** 2).sum(axis=3)
    assert_array_equal(result.labels, costs.argmin(axis=2))
    assert_array_equal(result.sizes, np.bincount(result.labels.ravel()))
    assert result.inertia == pytest.approx(costs.min(axis=2).sum())
    assert result.n_distinct is None


@pytest.mark.usefixtures("_without_codecs")
def test_only_several_packed_bands_need_the_extra():
    levels = halves(1, "f4")[..., 0]
    Image.fromarray(levels).save("in.tif", compression="tiff_lzw")
    assert_array_equal(segment("in.tif", 2).original, levels, strict=True)
    assert segment(save(halves(6), compression="zlib"), 2).palette.shape == (2, 6)
    with pytest.raises(InputError, match=r"gpukmeans\[tiff\]"):
        segment(save(halves(6), compression="lzma"), 2)


@pytest.mark.parametrize("planarconfig", ["contig", None])
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_a_cut_file_is_refused_quietly(planarconfig, compression, caplog):
    options = {"planarconfig": planarconfig, "compression": compression, "metadata": None}
    whole = Path(save(halves(6, "u2"), **options)).read_bytes()
    for length in np.linspace(4, len(whole) - 30, 12, dtype=int):
        Path("in.tif").write_bytes(whole[:length])
        with pytest.raises(InputError, match="truncated or damaged"):
            segment("in.tif", 2)
    assert not caplog.records


@pytest.mark.parametrize(("side", "cause"), [(9000, "damaged"), (60_000, "over 120,000,000")])
def test_a_false_size_is_refused_from_the_header(side, cause):
    with tifffile.TiffFile(save(halves(6), tile=(16, 16), metadata=None), mode="r+") as file:
        for name in ("ImageWidth", "ImageLength"):
            file.pages[0].tags[name].overwrite(side)
    with pytest.raises(InputError, match=cause):
        segment("in.tif", 2)


@pytest.mark.parametrize(
    "description", ['{"shape": [3, 50, 60]}', "ImageJ=1.53\nimages=9\nslices=9"]
)
def test_a_stale_description_or_a_broken_caption_is_no_damage(description):
    levels = halves(1, "u2")[..., 0]
    with tifffile.TiffFile(save(levels, description=description, metadata=None)) as file:
        place = file.pages[0].tags["Software"].offset + 8
    whole = Path("in.tif").read_bytes()
    Path("in.tif").write_bytes(whole[:place] + b"\xff" * 4 + whole[place + 4 :])
    assert_array_equal(segment("in.tif", 2).original, levels)

import io

import numpy as np
import pandas as pd
import pytest

from gpukmeans import InputError, plots


def drawn(latitudes, longitudes, figure=plots.pca):
    """Where each place is on the page, and the axes."""
    frame = pd.DataFrame({"latitude": latitudes, "longitude": longitudes})
    figure = figure(plots.Clustering.of(frame, np.arange(len(frame))))
    figure.savefig(io.BytesIO(), format="png", dpi=30)
    ax = figure.axes[0]
    dots = ax.collections[0]
    order = [
        (dots.get_facecolors()[:, :3] == color).all(axis=1).argmax()
        for color in plots.style.palette(len(frame))
    ]
    return ax.transData.transform(dots.get_offsets()[order]), ax


@pytest.mark.parametrize("figure", [plots.pca, plots.on_map, plots.overview])
@pytest.mark.parametrize("east", [-179.5, 180.5])
def test_a_map_is_north_up_and_to_scale_across_the_date_line(figure, east):
    # At 60 degrees, one of longitude is as long as half of one of latitude.
    (corner, right, above), ax = drawn([59.75, 59.75, 60.25], [179.5, east, 179.5], figure)
    side = right[0] - corner[0]
    assert side > 0
    np.testing.assert_allclose([right - corner, above - corner], np.eye(2) * side, atol=side / 100)
    ticks = [each.get_text() for each in ax.get_xticklabels()]
    assert ticks[0].endswith("°E")
    assert ticks[-1].endswith("°W")


def test_the_whole_world_is_cut_at_the_date_line():
    longitudes = [-170, -120, -80, -5, 40, 90, 130, 170]
    places, _ = drawn(np.linspace(-40, 60, 8), longitudes)
    assert (np.diff(places[:, 0]) > 0).all()


def test_a_map_needs_places():
    with pytest.raises(InputError, match="latitude"):
        plots.on_map(plots.Clustering(np.eye(3), [0, 1, 1]))

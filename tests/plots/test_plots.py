import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from PIL import Image
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.metrics import silhouette_score

from gpukmeans import InputError, KMeans, Preparation, Prepared, datasets, plots, progress, read
from gpukmeans.plots import style


def blobs(n_columns, k=3, n_rows=90):
    y = np.arange(n_rows) % k
    return np.random.default_rng(0).normal(size=(n_rows, n_columns)) + 9.0 * y[:, None], y


def rendered(figure):
    figure.savefig(file := io.BytesIO(), format="png", dpi=40)
    assert np.asarray(Image.open(file)).std() > 0
    return [text.get_text() for text in figure.findobj(Text)]


@pytest.fixture(scope="module")
def digits():
    (X, y), events = datasets.load_mnist(200), []
    with progress.follow(events.append, costs=True):
        model = KMeans(10, n_init=3, random_state=0).fit(X)
    options = {"centers": model.cluster_centers_, "image_shape": (28, 28), "events": events}
    return model, plots.Clustering(X, model.labels_, y, **options)


@pytest.mark.parametrize("kind", [kind for kind in plots.KINDS if kind != "map"])
def test_every_kind_draws_digits(digits, kind):
    assert rendered(plots.draw(kind, digits[1]))


@pytest.mark.parametrize(("n_columns", "k"), [(1, 3), (2, 1), (30, 50)])
def test_tables_need_no_classes_or_centres(n_columns, k):
    clustering = plots.Clustering(*blobs(n_columns, k), standardize=True)
    assert "Rows in each cluster" in rendered(plots.overview(clustering))
    assert rendered(plots.pca(clustering, dims=3))


def test_a_profile_shows_the_means_of_sparse_rows():
    X, y = blobs(4)
    texts = rendered(plots.centers(plots.Clustering(sparse.csr_array(X), y)))
    assert all(f"{X[y == each, 3].mean():.3g}" in texts for each in range(3))


@pytest.mark.parametrize("n_rows", [90, 6000])
def test_the_mean_silhouette_weighs_clusters_by_their_sizes(n_rows):
    X, y = blobs(2, 3, n_rows)
    X[:3], y[:3] = 50, 3
    line = plots.silhouette(plots.Clustering(X, y)).axes[0].lines[0]
    expected = silhouette_score(X, y)
    assert line.get_xdata()[0] == pytest.approx(expected, abs=0.01 if n_rows > 90 else 1e-6)


def test_the_overview_draws_the_features_that_were_clustered():
    frame = pd.DataFrame({"spend": np.geomspace(1, 1e6, 40), "plan": ["a"] * 20 + ["b"] * 20})
    data = read(frame, categories=True)
    model = Prepared(KMeans(2, random_state=0), Preparation(log="spend")).fit(data)
    figure = plots.overview(plots.Clustering.of(data, model))
    drawn = figure.axes[0].collections[0].get_offsets()[:, 0]
    expected = PCA(1).fit_transform(model.preparation.transform(data))[:, 0]
    np.testing.assert_allclose(np.sort(abs(drawn)), np.sort(abs(expected)), atol=1e-4)
    assert "plan = a (50%)" in rendered(figure)


def test_a_class_and_its_cluster_share_a_colour():
    X, y = blobs(2)
    classes, clusters = plots.scatter(X, (y + 1) % 3, y).axes
    colors = classes.collections[0].get_facecolors()
    np.testing.assert_array_equal(colors, clusters.collections[0].get_facecolors())
    assert len(np.unique(colors, axis=0)) == 3


def test_a_cluster_does_not_take_the_colour_of_a_class_that_is_a_trace_in_it():
    y, labels = np.repeat([0, 1], [19, 1]), np.repeat([0, 1], 10)
    panels = plots.scatter(blobs(2, n_rows=20)[0], labels, y).axes
    colors = np.concatenate([ax.collections[0].get_facecolors() for ax in panels])
    assert len(np.unique(colors, axis=0)) == 3


def test_a_point_with_a_gap_is_named():
    with pytest.raises(InputError, match="Row 1,"):
        plots.scatter([[0, 1], [np.nan, 2]])


def test_fifty_clusters_have_fifty_colours():
    X, labels = blobs(2, 50)
    clusters = plots.scatter(X, labels, labels % 10).axes[1]
    assert len(np.unique(clusters.collections[0].get_facecolors(), axis=0)) == 50


def test_lda_says_what_it_was_fitted_to():
    X, y = blobs(3, k=2)
    assert "true classes" in plots.lda(plots.Clustering(X, y, y)).get_suptitle()
    assert "clusters" in plots.lda(plots.Clustering(X, y)).get_suptitle()


def test_the_table_counts_each_class_in_each_cluster():
    clustering = plots.Clustering(np.eye(6), [1, 1, 1, 0, 0, 0], list("aaaabb"))
    assert [text.get_text() for text in plots.table(clustering).axes[0].texts] == [
        "3",
        "1",
        "",
        "2",
    ]


@pytest.mark.parametrize("n", [2000, 60_000])  # The larger is refined on a coreset.
def test_a_refined_fits_curve_ends_at_its_inertia(n):
    X, events = np.random.default_rng(0).random((n, 2)), []
    with progress.follow(events.append, costs=True):
        model = KMeans(30, n_init=2, random_state=0).fit(X)
    assert any(event.stage == "refining" for event in events)
    lines = plots.convergence(plots.Clustering(X, model.labels_, events=events)).axes[0].lines
    assert len(lines) == 2
    assert lines[-1].get_xydata()[-1] == pytest.approx([model.n_iter_, model.inertia_])


def test_convergence_ends_at_the_inertia(digits):
    model, clustering = digits
    lines = plots.convergence(clustering).axes[0].lines
    assert len(lines) == 3
    assert lines[-1].get_xydata()[-1] == pytest.approx([model.n_iter_, model.inertia_])


def test_names_stay_text_and_cause_no_warnings():
    (X, y), names = blobs(3), [r"$\nonsense{$", "体重", "_hidden"]
    clustering = plots.Clustering(X, y, np.array(names)[y], columns=names, title=names[0])
    assert set(names) <= set(rendered(plots.overview(clustering)))
    figure = plots.pca(clustering)
    figure.savefig(io.BytesIO(), format="pdf", bbox_inches="tight")
    assert {text.get_text() for text in figure.axes[0].get_legend().texts} == set(names)


@pytest.mark.parametrize("shape", [(4, 6), (4, 6, 3), (4, 6, 4)])
def test_images_of_any_range_keep_their_order(shape):
    stack = np.arange(-15.0, 15).reshape(-1, *[1] * len(shape)) * np.ones(shape)
    sheet = plots.images(stack).axes[0].images[0].get_array()
    np.testing.assert_allclose(sheet[::5, ::7, 0].ravel()[:30], np.arange(30) / 29)


@pytest.mark.parametrize("kind", ["mosaic", "table", "convergence", "lda", "silhouette", "pie"])
def test_a_kind_that_does_not_suit_is_refused_before_and_after_a_fit(kind):
    with pytest.raises(InputError):
        plots.check_kind(kind, n_clusters=1, has_classes=False, has_images=False, has_costs=False)
    with pytest.raises(InputError):
        plots.draw(kind, plots.Clustering(*blobs(2, k=1)))


def test_the_name_chooses_the_format(tmp_path):
    figure = plots.scatter(blobs(2)[0])
    for name, start in {"a.PNG": b"\x89PNG", "a.svg": b"<?xml", "a.pdf": b"%PDF"}.items():
        plots.save(figure, tmp_path / name)
        assert (tmp_path / name).read_bytes().startswith(start)
    with pytest.raises(InputError, match=r"End the name in \.png"):
        plots.check_path(tmp_path / "a.csv")
    with pytest.raises(InputError, match="folder does not exist"):
        plots.check_path(tmp_path / "missing" / "a.png")


def test_matplotlib_waits_for_first_use_and_pyplot_is_never_used():
    script = (
        "import sys; from gpukmeans import plots; assert 'matplotlib' not in sys.modules;"
        "plots.scatter([[0, 1], [1, 0]]); assert 'matplotlib.pyplot' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_wide_letters_come_from_an_installed_font(monkeypatch):
    from matplotlib.font_manager import fontManager

    names = ["Comic Neue", "WenQuanYi Micro Hei", "Noto Sans CJK SC", "Noto Sans Thai", "SimHei"]
    monkeypatch.setattr(fontManager, "get_font_names", lambda: names)
    wide = ["Noto Sans CJK SC", "WenQuanYi Micro Hei", "SimHei"]
    assert style._fonts.__wrapped__() == ["DejaVu Sans", *wide]

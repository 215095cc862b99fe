import zipfile

import h5py
import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat
from scipy.sparse import eye_array

from gpukmeans.errors import InputError
from gpukmeans.files import input_paths, read, read_array

IMAGES = np.random.default_rng(0).integers(0, 256, (7, 4, 5), np.uint8)


def save_v73(path, variables):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, values in variables.items():
            file[name] = np.atleast_2d(values).T
            file[name].attrs["MATLAB_class"] = np.bytes_(
                values.dtype.name.replace("float64", "double")
            )
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")


@pytest.fixture(params=[savemat, save_v73])
def mat(request, tmp_path):
    def save(name="data.mat", **variables):
        request.param(tmp_path / name, variables)
        return tmp_path / name

    return save


def test_a_matlab_stack_is_upright_and_cut_with_its_labels(mat):
    images = mat(train_images=np.moveaxis(IMAGES, 0, -1))
    data = read(images, labels=mat("y.mat", train_labels=np.arange(7.0)), n_samples=3)
    np.testing.assert_array_equal(data.X.reshape(3, *data.image_shape), IMAGES[:3], strict=True)
    assert data.y.tolist() == [0, 1, 2]
    assert not data.standardize
    with pytest.raises(InputError, match=r"y\.mat has 6 labels.*data\.mat has 7 rows"):
        read(images, labels=mat("y.mat", train_labels=np.arange(6.0)))


def test_the_one_matrix_is_the_data_and_several_are_asked_about(mat):
    X = np.arange(6.0).reshape(3, 2)
    data = read(mat(data=X, label=np.array([1.0, 2, 1]), k=np.array(2.0)))
    assert (data.X.tolist(), data.y.tolist()) == (X.tolist(), [1, 2, 1])
    with pytest.raises(InputError, match=r"a \(3 x 2\), b \(2 x 3\).*with variable"):
        read(path := mat(a=X, b=X.T))
    np.testing.assert_array_equal(read_array(path, "b"), X.T)


def test_a_truncated_mat_file_is_refused(mat):
    path = mat(a=np.ones((50, 50)))
    path.write_bytes(path.read_bytes()[:-3000])
    with pytest.raises(InputError, match=r"data\.mat is truncated"):
        read(path)


def test_a_cell_of_names_can_be_the_labels(tmp_path):
    savemat(tmp_path / "a.mat", {"meas": np.eye(2), "species": np.array(["ab", "c"], object)})
    assert read(tmp_path / "a.mat", labels="species").y.tolist() == ["ab", "c"]


def test_a_matlab_class_may_be_a_string_of_any_length(tmp_path):
    save_v73(path := tmp_path / "a.mat", {"X": np.eye(2)})
    with h5py.File(path, "r+") as file:
        file["X"].attrs["MATLAB_class"] = "double"
    assert read(path).X.tolist() == [[1, 0], [0, 1]]


def test_a_large_sparse_matlab_matrix_stays_sparse(tmp_path):
    savemat(tmp_path / "a.mat", {"small": eye_array(3).tocsc(), "large": eye_array(5000).tocsc()})
    assert read(tmp_path / "a.mat", variable="small").X.tolist() == np.eye(3).tolist()
    assert read(tmp_path / "a.mat", variable="large").X.nnz == 5000


def test_npz(tmp_path):
    np.savez_compressed(path := tmp_path / "a.npz", X=IMAGES, y=np.arange(7), o=np.array([{}]))
    data = read(path)
    assert (data.X.shape, data.image_shape, data.y.tolist()) == ((7, 20), (4, 5), [*range(7)])
    with pytest.raises(InputError, match="pickled"):
        read(path, variable="o")
    with zipfile.ZipFile(path, "w") as archive, archive.open("X.npy", "w") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**9, 10**3)}
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(InputError, match="promises 1,000,000,000 x 1,000"):
        read(path)


def test_npy_is_copied_only_to_fill_a_gap(tmp_path):
    np.save(tmp_path / "a.npy", IMAGES)
    X = read(tmp_path / "a.npy", n_samples=5, columns="2-9").X
    assert (X.shape, X.dtype, X.flags.writeable) == ((5, 8), np.uint8, False)
    np.save(tmp_path / "b.npy", [[1, 2], [np.nan, 4], [3, 6]])
    assert read(tmp_path / "b.npy", missing="mean").X.tolist() == [[1, 2], [2, 4], [3, 6]]


def test_a_folder_of_images(tmp_path):
    folder, names = tmp_path / "images", ["cat/2.png", "cat/10.png", "dog/1.png"]
    for name, pixels in zip(names, IMAGES, strict=False):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / name)
    data = read(folder)
    np.testing.assert_array_equal(data.X, IMAGES[:3].reshape(3, -1), strict=True)
    assert (data.identifiers["file"].tolist(), data.y.tolist()) == (names, ["cat", "cat", "dog"])
    assert input_paths(folder) == [folder / name for name in names]
    (tmp_path / "y.csv").write_text("file,label\n1.png,c\n10.png,b\n2.png,a\n")
    assert read(folder, labels=tmp_path / "y.csv").y.tolist() == ["a", "b", "c"]

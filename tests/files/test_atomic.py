import errno
import os
import stat
from pathlib import Path

import pytest

from gpukmeans.errors import InputError
from gpukmeans.support.atomic import atomic_write, check_outputs, check_writable, write_together

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX links, modes or pipes")


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "old.csv"
    path.write_bytes(b"old")
    return path


def write(path, content=b"new"):
    with atomic_write(path) as file:
        file.write(content)


def test_the_target_changes_only_at_the_end(tmp_path, old):
    with atomic_write(old) as file:
        file.write(b"new")
        file.flush()
        assert old.read_bytes() == b"old"
    assert old.read_bytes() == b"new"
    assert list(tmp_path.iterdir()) == [old]


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space")])
def test_a_fault_in_one_file_leaves_all_as_they_were(tmp_path, old, fault):
    def fail(file):
        file.write(b"half")
        raise fault

    with pytest.raises(type(fault)):
        write_together([(old, lambda file: file.write(b"new")), (tmp_path / "second.csv", fail)])
    assert old.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [old]


def test_an_error_names_the_target_and_not_the_temporary_file(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"labels\.csv"):
        write(tmp_path / "absent" / "labels.csv")


@posix_only
def test_permissions_are_those_of_an_ordinary_write(tmp_path, old):
    write(tmp_path / "fresh.csv")
    assert (tmp_path / "fresh.csv").stat().st_mode == old.stat().st_mode
    old.chmod(0o640)
    write(old)
    assert stat.S_IMODE(old.stat().st_mode) == 0o640


@posix_only
def test_a_link_is_followed_and_kept(tmp_path, old):
    link = tmp_path / "link.csv"
    link.symlink_to(old.name)
    write(link)
    assert link.is_symlink()
    assert old.read_bytes() == b"new"


@posix_only
def test_a_pipe_is_written_to_and_kept(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    check_outputs([pipe, pipe])
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write(pipe)
        assert reader.read() == b"new"
    assert pipe.is_fifo()


@posix_only
def test_redirected_standard_output_keeps_what_it_had(capfd):
    os.write(1, b"before ")
    write("/dev/stdout")
    assert capfd.readouterr().out == "before new"


def test_the_check_leaves_no_trace(tmp_path, old):
    check_outputs([old, tmp_path / "fresh.csv"])
    assert list(tmp_path.iterdir()) == [old]
    assert old.read_bytes() == b"old"


@pytest.mark.parametrize(
    ("name", "cause"),
    [("absent/a.csv", "folder does not exist"), (".", "is a folder"), ("old.csv/a.csv", "another")],
)
def test_an_unwritable_path_is_refused(old, name, cause):
    with pytest.raises(InputError, match=f"Cannot write .*{cause}"):
        check_writable(old.parent / name)


@pytest.mark.skipif(os.name != "nt", reason="only Windows keeps an open file from being replaced")
@pytest.mark.parametrize("is_first", [True, False])
def test_a_file_that_is_open_elsewhere_stops_every_write(tmp_path, old, is_first):
    held = tmp_path / "held.csv"
    held.write_bytes(b"old")
    paths = [held, old] if is_first else [old, held]
    with held.open("rb"):
        with pytest.raises(InputError, match=r"held\.csv.*Close it"):
            check_outputs(paths)
        with pytest.raises(InputError, match="Close it"):
            write_together((path, lambda file: file.write(b"new")) for path in paths)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old", b"old"]


def test_a_protected_file_is_refused(old, monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)  # A mode would not stop an administrator.
    with pytest.raises(InputError, match="Permission denied"):
        check_writable(old)
    with pytest.raises(PermissionError):
        write(old)
    assert old.read_bytes() == b"old"


def test_an_output_may_not_be_an_input_or_another_output(tmp_path, old, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("alias.csv").hardlink_to(old)
    for name in ["old.csv", "alias.csv"]:
        with pytest.raises(InputError, match="overwrite the input"):
            check_outputs([name], inputs=[old])
    with pytest.raises(InputError, match="overwrite the other output"):
        check_outputs(["fresh.csv", tmp_path / "fresh.csv"])

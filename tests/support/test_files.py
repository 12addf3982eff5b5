import csv
import errno
import io
import os
import shutil
import stat
import sys
from pathlib import Path

import pandas as pd
import pytest

from rulerec.model.folder import read_folder, write_folder
from rulerec.support.errors import InputError
from rulerec.support.files import replacing, write_csv, write_text

MANIFEST = {"settings": {}, "trained_items": 0, "timed": False}
PARTS = ["first", "second", "third"]


def save(folder, text):
    write_folder(folder, MANIFEST, lambda draft: [(draft / part).write_text(text) for part in PARTS])


def load(folder):
    return read_folder(folder, lambda checked, _: {(checked / part).read_text() for part in PARTS})


def fail_renames(monkeypatch, failing, error):
    """Make the renames fail whose numbers, from 1, are in `failing`."""
    done = []

    def counted(rename):
        def maybe(source, target):
            done.append(source)
            if len(done) in failing:
                raise error
            return rename(source, target)

        return maybe

    monkeypatch.setattr(Path, "rename", counted(Path.rename))
    monkeypatch.setattr(Path, "replace", counted(Path.replace))


@pytest.mark.parametrize("error", [KeyboardInterrupt(), PermissionError(errno.EACCES, "Permission denied")])
@pytest.mark.parametrize("failing", [{1}, {2}, {2, 3}], ids=["first", "second", "second and the way back"])
def test_a_save_that_fails_at_any_rename_leaves_the_old_model(tmp_path, monkeypatch, failing, error):
    save(tmp_path / "model", "old")
    fail_renames(monkeypatch, failing, error)
    with pytest.raises(type(error)):
        save(tmp_path / "model", "new")
    assert load(tmp_path / "model") == {"old"}
    assert len(failing) == 2 or [path.name for path in tmp_path.iterdir()] == ["model"]
    save(tmp_path / "model", "newer")
    assert load(tmp_path / "model") == {"newer"}


@pytest.mark.parametrize("saves", [["new"], ["new", "old"]], ids=["another", "another and back"])
def test_a_load_that_saves_interrupt_gets_one_whole_model(tmp_path, saves):
    pending = saves * 3

    def read_slowly(checked, _):
        texts = set()
        for part in PARTS:
            texts.add((checked / part).read_text())
            if pending:
                save(tmp_path / "model", pending.pop(0))
        return texts

    save(tmp_path / "model", "old")
    assert read_folder(tmp_path / "model", read_slowly) == {saves[-1]}


def test_a_load_between_the_two_renames_of_a_save_gets_the_old_model(tmp_path, monkeypatch):
    save(tmp_path / "model", "old")
    replace = Path.replace
    loaded = []

    def load_first(source, target):
        loaded.append((Path(target).exists(), load(tmp_path / "model")))
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", load_first)
    save(tmp_path / "model", "new")
    assert loaded == [(False, {"old"})]
    assert load(shutil.copytree(tmp_path / "model", tmp_path / "copy")) == {"new"}


def test_a_full_disk_names_the_file_and_leaves_the_old_one(tmp_path):
    save(tmp_path / "model", "old")
    with pytest.raises(OSError, match="No space") as caught, replacing(tmp_path / "model") as draft:
        draft.mkdir()
        (draft / "first").touch()
        os.utime(draft / "first", (0, 0))
        (draft / "second").touch()
        raise OSError(errno.ENOSPC, "No space left on device")
    assert caught.value.filename == str(tmp_path / "model" / "second")
    assert load(tmp_path / "model") == {"old"}


def test_what_is_written_has_the_usual_permissions(tmp_path):
    usual = os.umask(0o022)
    try:
        save(tmp_path / "model", "text")
        write_text(tmp_path / "file", "text")
    finally:
        os.umask(usual)
    assert all(path.stat().st_mode & stat.S_IROTH for path in tmp_path.rglob("*"))


@pytest.mark.parametrize("dtype", ["str", "object", "category"])
def test_no_text_of_a_csv_file_is_a_formula(tmp_path, dtype):
    texts = pd.Series(["=1+1", "@x", "café, noir\nlait", None], dtype=dtype)
    write_csv(pd.DataFrame({"text": texts, "number": -1}), tmp_path / "table.csv")
    content = (tmp_path / "table.csv").read_bytes().decode()
    assert list(csv.reader(io.StringIO(content, newline=""))) == [
        ["\N{BYTE ORDER MARK}text", "number"],
        *([text, "-1"] for text in ["'=1+1", "'@x", "café, noir\nlait", ""]),
    ]


def test_an_error_with_no_number_names_the_file_too(tmp_path):
    with pytest.raises(OSError, match=r"short write.*lists\.parquet"), replacing(tmp_path / "lists.parquet"):
        raise OSError("short write")


def test_what_a_file_manager_leaves_stops_no_save(tmp_path):
    save(tmp_path / "model", "old")
    for name in (".DS_Store", "Thumbs.db"):
        (tmp_path / "model" / name).touch()
    save(tmp_path / "model", "new")
    assert load(tmp_path / "model") == {"new"}


@pytest.mark.skipif(sys.platform != "linux", reason="It needs /proc.")
def test_a_mounted_model_folder_that_a_save_has_emptied_says_to_mount_its_parent(tmp_path):
    """An open handle holds on to the folder itself, as a mount does."""
    save(tmp_path / "model", "old")
    handle = os.open(tmp_path / "model", os.O_RDONLY)
    save(tmp_path / "model", "new")
    with pytest.raises(InputError, match="mount the folder's parent"):
        load(Path(f"/proc/self/fd/{handle}"))
    os.close(handle)

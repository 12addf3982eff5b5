import errno
import json
import multiprocessing
import os
import shutil
import signal
from itertools import count
from pathlib import Path

import pytest

import rulerec
from pipeline import LinkItems, Refresh, RunAll
from rulerec.workflow.output.folder import checksum
from rulerec.workflow.output.publishing import SERVED, roll_back
from rulerec.workflow.output.versions import POINTER, VERSIONS
from tests.pipeline.shop import RESULTS


def before_each_arrival(monkeypatch, action):
    """Every stage's result and every published file arrives by `Path.replace`."""
    replace = Path.replace

    def watched(source, target):
        action(Path(target))
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", watched)


def test_a_kill_at_any_step_loses_nothing_and_changes_no_result(finished, two_runs, tmp_path, monkeypatch):
    def attempt():
        """Killed just before its second new arrival, so that each attempt gets one step further."""
        arrivals = count(1)

        def kill(target):
            is_step = target.parent.name in ("out", "stages") and not target.name.startswith(".")
            if is_step and next(arrivals) == 2:
                os.kill(os.getpid(), signal.SIGKILL)

        before_each_arrival(monkeypatch, kill)
        shop.build(RunAll)

    shop = two_runs.copy(tmp_path / "shop")
    shutil.rmtree(shop.output / "stages")
    earlier = shop.published()
    expected = finished.published()
    states = []
    for _ in range(40):
        process = multiprocessing.get_context("fork").Process(target=attempt)
        process.start()
        process.join()
        states.append(shop.published())
        rulerec.load(shop.output / "model")
        if process.exitcode != -signal.SIGKILL:
            break
    assert process.exitcode == 0 and states[:10] == [earlier] * 10 and states[-1] == expected
    assert any(state not in (earlier, expected) for state in states)
    for state in states:
        assert "recommendations.parquet" in state
        assert all(digest in (earlier[name], expected[name]) for name, digest in state.items())
        about_the_model = {name: digest for name, digest in state.items() if name not in SERVED[1:]}
        assert about_the_model.items() <= earlier.items() or about_the_model.items() <= expected.items()
    assert not list(shop.output.rglob("*.draft"))


@pytest.mark.parametrize("name", ["model", "recommendations.parquet", "report.html"])
def test_a_failed_rename_is_named_and_puts_everything_back(two_runs, tmp_path, monkeypatch, name):
    shop = two_runs.copy(tmp_path / "shop")
    before = shop.published()
    failures = [PermissionError(errno.EACCES, "Permission denied")]

    def fail_once(target):
        if target == shop.output / name and failures:
            raise failures.pop()

    before_each_arrival(monkeypatch, fail_once)
    assert str(shop.output / name) in shop.fail(RunAll)
    assert shop.published() == before


class Killed(BaseException):
    pass


def test_a_rollback_that_is_killed_at_any_step_and_run_again_restores_the_good_results(
    finished, two_runs, tmp_path, monkeypatch
):
    def kill(_):
        if next(arrivals) == step:
            raise Killed

    before_each_arrival(monkeypatch, kill)
    for step in count():
        shop = two_runs.copy(tmp_path / str(step))
        arrivals = count()
        try:
            roll_back(shop.output)
            break
        except Killed:
            roll_back(shop.output)
        assert shop.published() == finished.published()
    assert step > len(SERVED)


def test_a_run_after_a_killed_rollback_can_be_rolled_back_to_the_good_results(finished, two_runs, tmp_path):
    shop = two_runs.copy(tmp_path / "shop")
    pointer = (shop.output / VERSIONS / POINTER).read_bytes()
    roll_back(shop.output)
    (shop.output / VERSIONS / POINTER).write_bytes(pointer)
    assert shop.build(RunAll, seed=1) == []
    roll_back(shop.output)
    assert shop.published() == finished.published()


@pytest.mark.parametrize("copies", [0, 20, 40])
def test_a_full_disk_during_publication_changes_nothing_and_is_in_the_history(two_runs, tmp_path, monkeypatch, copies):
    def until_full(source, target):
        if next(made) == copies:
            raise OSError(errno.ENOSPC, "No space left on device")
        return copyfile(source, target)

    shop = two_runs.copy(tmp_path / "shop")
    shutil.rmtree(
        shop.output / VERSIONS / json.loads((shop.output / VERSIONS / POINTER).read_text())["previous"][0]["model"]
    )
    before = shop.published(), (shop.output / VERSIONS / POINTER).read_text()
    copyfile, made = shutil.copyfile, count()
    monkeypatch.setattr(shutil, "copyfile", until_full)
    assert "No space" in shop.fail(RunAll)
    assert (shop.published(), (shop.output / VERSIONS / POINTER).read_text()) == before
    assert list(shop.history().iloc[-1][["task", "outcome"]]) == ["RunAll", "failed"]


def as_release_3_left_it(shop, earlier):
    """Its ledger of checksums, its copy of the earlier results, and its history without `settings`."""
    output = shop.output
    shutil.rmtree(output / VERSIONS)
    shutil.rmtree(output / "stages")
    shutil.copytree(earlier.output, output / ".previous", ignore=shutil.ignore_patterns(".*", "stages", "history.csv"))
    (output / ".published.json").write_text(json.dumps({name: [checksum(output / name, output)] for name in RESULTS}))
    shop.history().drop(columns="settings").to_csv(output / "history.csv", index=False, lineterminator="\r\n")


def test_an_output_folder_of_the_last_release_is_rolled_back_and_refreshed(finished, two_runs, tmp_path):
    shop = two_runs.copy(tmp_path / "shop")
    as_release_3_left_it(shop, finished)
    roll_back(shop.output)
    assert shop.published() == finished.published() and not (shop.output / ".previous").exists()
    roll_back(shop.output)
    shop.build(Refresh, seed=1)
    assert shop.published().keys() == RESULTS and "seed = 1" in shop.history()["settings"].iloc[-1]
    roll_back(shop.output)
    assert shop.published() == two_runs.published()


def test_a_sheet_that_is_held_open_stops_nothing(finished, two_runs, tmp_path, monkeypatch, capsys):
    def as_on_windows(operation):
        def refusing(*paths, **options):
            if sheet in paths:
                raise PermissionError(errno.EACCES, "The file is in use", str(sheet))
            return operation(*paths, **options)

        return refusing

    shop = two_runs.copy(tmp_path / "shop")
    sheet = shop.output / "rules.csv"
    expected = finished.published()
    held = {"rules.csv": shop.published()["rules.csv"], "rules.latest.csv": expected["rules.csv"]}
    with monkeypatch.context() as excel:
        for name in ("rename", "replace", "unlink"):
            excel.setattr(Path, name, as_on_windows(getattr(Path, name)))
        shop.build(RunAll)
    assert shop.published() == expected | held and "open in another program" in capsys.readouterr().out
    assert shop.build(RunAll) == [] and shop.published() == expected


def test_the_model_and_the_lists_stay_until_new_ones_replace_them(shop, capsys):
    before = shop.published()
    with (shop.root / "data" / "items.csv").open("a") as file:
        file.write("new,Acme novelty,Acme\n")
    shop.build(LinkItems)
    after = shop.published()
    assert after.pop("links.parquet") != before["links.parquet"]
    assert after == {name: before[name] for name in SERVED}
    printed = capsys.readouterr().out
    assert "From an earlier run, until new ones replace them: model/, recommendations" in printed
    (withdrawn,) = [line for line in printed.splitlines() if line.startswith("Withdrawn")]
    assert set(withdrawn.partition(": ")[2].split(", ")) == before.keys() - {*SERVED, "links.parquet"}


@pytest.mark.parametrize("pointer", [b"", b"[]", None])
def test_without_its_pointer_it_still_knows_its_own_files(finished, two_runs, tmp_path, pointer):
    shop = two_runs.copy(tmp_path / "shop")
    (shop.output / VERSIONS / POINTER).unlink()
    if pointer is not None:
        (shop.output / VERSIONS / POINTER).write_bytes(pointer)
    assert shop.build(RunAll) == [] and shop.published() == finished.published()


def test_the_users_files_are_never_deleted(shop):
    expected = shop.published()
    for name in ["notes.txt", "stages/notes.txt", "model/notes.txt", "metrics.json"]:
        (shop.output / name).write_text("mine")
    (shop.output / "report.html").unlink()
    assert shop.build(RunAll) == []
    assert {name: shop.published()[name] for name in RESULTS} == expected
    shop.build(LinkItems, force=True)
    for name in ["notes.txt", "stages/notes.txt", "model.yours/notes.txt", "metrics.yours.json"]:
        assert (shop.output / name).read_text() == "mine"

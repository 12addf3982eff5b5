import errno
import multiprocessing
import os
import shutil
import signal
from itertools import count
from pathlib import Path

import pytest

import rulerec
from pipeline import LinkItems, RunAll
from rulerec.workflow.output.publishing import LEDGER, SERVED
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
    assert "From an earlier run, until new ones replace them: model/, recommendations" in capsys.readouterr().out


@pytest.mark.parametrize("ledger", [b"", b"[]", None])
def test_without_its_ledger_it_still_knows_its_own_files(finished, two_runs, tmp_path, ledger):
    shop = two_runs.copy(tmp_path / "shop")
    (shop.output / LEDGER).unlink()
    if ledger is not None:
        (shop.output / LEDGER).write_bytes(ledger)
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

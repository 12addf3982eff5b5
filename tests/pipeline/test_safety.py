import errno
import io
import multiprocessing
import os
import re
import shutil
import signal
import subprocess
import sys
from multiprocessing.reduction import ForkingPickler

import luigi
import numpy as np
import pandas as pd
import pytest
from luigi.cmdline import luigi_run

from pipeline import LinkItems, RunAll
from rulerec import InputError
from rulerec.support import limits


def test_two_runs_at_once_with_two_workers_leave_one_whole_result(shop):
    def recommend():
        os.chdir(shop.root)
        luigi_run(shop.arguments("Recommend", "--force"))

    expected = shop.published()
    first = shop.start("Evaluate", "--force", "--workers", "2")
    assert first.stderr.readline() == "Evaluate ...\n"
    second = multiprocessing.get_context("fork").Process(target=recommend)  # a fork need not import anything
    second.start()
    errors = first.communicate()[1]
    second.join()
    assert (first.returncode, second.exitcode) == (0, 0), errors
    assert shop.build(RunAll) == ["Report"]
    assert shop.published() == expected


def test_bad_data_gets_one_message_and_leaves_the_last_results(shop):
    before = shop.published()
    (shop.root / "data" / "interactions.csv").write_text("user_id,item_id,split\nu1,1,\x1b[2Jtrian\n")
    result = shop.command("RunAll", "--workers", "2")
    assert result.returncode == 1 and shop.published() == before
    progress, message = result.stderr.splitlines()
    assert progress == "LoadData ..." and "interactions.csv" in message and "line 2" in message
    assert "\x1b" not in result.stderr


def test_ctrl_c_gets_one_message_and_leaves_the_last_results(shop):
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job's children would ignore it
    before, process = shop.published(), shop.start("RunAll", "--force")
    signal.signal(signal.SIGINT, usual)
    assert process.stderr.readline() == "LoadData ...\n"
    process.send_signal(signal.SIGINT)
    assert process.communicate()[1] == "Interrupted. Run the command again to resume.\n"
    assert process.returncode == -signal.SIGINT and shop.published() == before


def test_a_bad_flag_gets_one_message(shop):
    result = shop.command("RunAll", "--max-hops", "five")
    (message,) = result.stderr.splitlines()
    assert result.returncode == 1 and "max_hops" in message and "five" in message


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"dataset": "data", "output_dir": "out/../data"}, "over the dataset"),
        ({"dataset": "out/model", "output_dir": "out"}, "over the dataset"),
        ({"output_dir": "settings.toml"}, "is a file"),
        ({"rules": "absent.csv"}, "no such file"),
    ],
)
def test_paths_that_cannot_work_are_refused_before_anything_is_written(shop, monkeypatch, flags, message):
    monkeypatch.chdir(shop.root)
    before = set(shop.root.rglob("*"))
    with pytest.raises(InputError, match=message):
        RunAll(**flags).complete()
    assert set(shop.root.rglob("*")) == before


@pytest.mark.parametrize(
    ("flags", "message", "ran"), [({"model": "ease"}, "96 items", ["LoadData"]), ({"device": "cuda:99"}, "cuda:99", [])]
)
def test_what_cannot_be_trained_is_refused_before_mining(shop, monkeypatch, flags, message, ran):
    monkeypatch.setattr(limits, "MOST_EASE_ITEMS", 95)
    assert message in shop.fail(RunAll, output_dir=shop.root / "new", **flags)
    assert [path.name.split("-")[0] for path in shop.root.glob("new/stages/[!.]*")] == ran


def test_a_full_disk_gets_one_message_that_names_the_file(shop, monkeypatch):
    def fill_the_disk(table, path, **options):
        path.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    before = shop.published()
    monkeypatch.setattr(pd.DataFrame, "to_parquet", fill_the_disk)
    message = shop.fail(LinkItems, force=True)
    assert "No space" in message and "links.parquet" in message and shop.published() == before


def test_the_summary_fits_any_encoding(shop, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding="ascii"))
    shop.build(RunAll, output_dir=shop.output.rename(shop.root / "r\N{LATIN SMALL LETTER E WITH ACUTE}sultats"))
    assert b"r?sultats" in sys.stdout.buffer.getvalue()


@pytest.mark.parametrize("order", [1, -1], ids=["imported first", "imported last"])
def test_a_users_own_task_keeps_its_name_and_its_traceback(tmp_path, order):
    parts = ["import pipeline\n", "class Report(luigi.Task):\n    def run(self): open('absent.txt')\n"]
    (tmp_path / "mine.py").write_text("import luigi\n" + "".join(parts[::order]))
    command = [sys.executable, "-m", "luigi", "--module", "mine", "Report"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1 and "Traceback" in result.stderr and "in run" in result.stderr


def test_a_dataset_that_changes_while_it_is_read_is_not_cached(shop, monkeypatch):
    from rulerec.ingest.readers import reading

    read, before = reading.read_dataset, shop.finished()

    def read_after_an_export(folder, settings):
        (folder / "interactions.csv").write_text("user_id,item_id\nu1,1\nu1,2\n")
        return read(folder, settings)

    monkeypatch.setattr(reading, "read_dataset", read_after_an_export)
    shop.configure("data = {language = 'de'}")
    assert "changed while it was being read" in shop.fail(RunAll)
    assert shop.finished() == before


def test_running_out_of_memory_gets_one_message(shop, monkeypatch):
    from rulerec.evaluation import measuring

    shutil.rmtree(*shop.output.glob("stages/Evaluate-*"))
    before = shop.published()
    with monkeypatch.context() as patch:
        patch.setattr(measuring, "measure", lambda *_: np.empty(2**60, np.int8))
        assert re.match("Evaluate ran out of memory.* lower ", shop.fail(RunAll))
    assert shop.published() == before and shop.history()["outcome"].iloc[-1] == "out of memory"
    assert shop.build(RunAll) == ["Evaluate"] and shop.published() == before


def test_the_mail_after_a_failure_holds_no_password(tmp_path, monkeypatch):
    """The driver is not installed, so the run fails before any connection is tried."""
    words = ["luigi", "--module", "pipeline", "RunAll", "--dataset=nosuchdriver://ann:Xy7secret@localhost/shop"]
    mails = []
    monkeypatch.setattr(sys, "argv", words[:])
    monkeypatch.setattr(luigi.notifications, "send_error_email", lambda *mail: mails.append(str(mail)))
    luigi.build([RunAll(dataset=words[-1].partition("=")[2], output_dir=tmp_path)], local_scheduler=True)
    assert "nosuchdriver://ann:" in "".join(mails) and "Xy7secret" not in "".join(mails)


def test_every_task_can_be_sent_to_a_spawned_worker(finished):
    """As `--workers 2` does on macOS and Windows."""
    for command in (RunAll, LinkItems):
        task = command(dataset=finished.root / "data", output_dir=finished.output)
        task.complete()
        sent = [task, *task.needed()]
        received = ForkingPickler.loads(ForkingPickler.dumps(sent))
        assert received == sent and [copy.stage for copy in received[1:]] == [own.stage for own in sent[1:]]

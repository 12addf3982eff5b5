"""A tiny simulated shop, and ways to run the pipeline on it."""

import hashlib
import logging
import shutil
import subprocess
import sys
from dataclasses import dataclass, replace
from logging.handlers import BufferingHandler
from pathlib import Path
from unittest import mock

import luigi
import numpy as np
import pandas as pd

from rulerec.apps.report import samples
from rulerec.workflow.output.publishing import SERVED

SETTINGS = """
training = {epochs = 1, search = false, dimensions = 8, new_item_weights = false}
mining = {max_hops = 2}
dilr = {steps = 2, width = 8, min_score = 0}
"""
DAY = 86_400
LAST_TIME = 1_700_000_000
BRANDS = ["Acme", "Bolt", "Corvo", "Dyna", "Elko", "Fjord", "Gala", "Hexa"]
OF_MINING = {"links.parquet", "rules.csv", "mined_rules.csv"}
RESULTS = {
    *OF_MINING,
    "pair_features.parquet",
    "coefficients.csv",
    "patterns.csv",
    "metrics.json",
    "report.html",
    *SERVED,
}


def write_dataset(folder):
    """Customers keep to one brand, as associations do, and buy one item twice. The last items have none."""
    rng = np.random.default_rng(0)
    items = np.arange(96)
    folder.mkdir()
    brands = [BRANDS[item % 8] for item in items]
    titles = [f"{brand} gadget {item}" for item, brand in enumerate(brands)]
    pd.DataFrame({"item_id": items, "title": titles, "brand": brands}).to_csv(folder / "items.csv", index=False)
    chosen = [rng.choice(items[user % 8 :: 8], 5, replace=False) for user in range(120)]
    bought = [(f"u{user}", item) for user, own in enumerate(chosen) for item in (own[0], *rng.permutation(own))]
    rows = pd.DataFrame(bought, columns=["user_id", "item_id"])
    rows["timestamp"] = LAST_TIME - DAY * rng.integers(60, size=len(rows))
    rows.sort_values("timestamp").to_csv(folder / "interactions.csv", index=False)
    pairs = [(item, other, "also_bought") for item in items[:80] for other in rng.choice(items[item % 8 : 80 : 8], 3)]
    pd.DataFrame(pairs, columns=["item_id", "other_item_id", "type"]).to_csv(folder / "associations.csv", index=False)
    (folder / "entities.csv").write_text("entity_id,label\n" + "".join(f"e{brand},{brand}\n" for brand in BRANDS))
    (folder / "kg.nt").write_text(
        "".join(f"<urn:x:{brand}> <urn:x:owner> <urn:x:group{at // 2}> .\n" for at, brand in enumerate(BRANDS))
    )


@dataclass(frozen=True)
class Shop:
    """A folder that holds data/, settings.toml and out/."""

    root: Path

    @property
    def output(self):
        return self.root / "out"

    def copy(self, root):
        return replace(self, root=shutil.copytree(self.root, root))

    def configure(self, lines):
        (self.root / "settings.toml").write_text(SETTINGS + lines)

    def train_quickly(self):
        """For a test that trains afresh, and does not mind how. The paper's objective takes a third of the time."""
        (self.root / "settings.toml").write_text(SETTINGS.replace("epochs = 1,", "epochs = 1, objective = 'paper',"))

    def build(self, task, **flags):
        """Run in this process, and return the names of the stages that ran."""
        before = self.finished()
        result = self._build(task, flags)
        assert result.status == luigi.LuigiStatusCode.SUCCESS, result.summary_text
        return sorted(name.split("-")[0] for name, _ in self.finished() - before)

    def fail(self, task, **flags):
        """Run in this process, and return the one message, with no traceback, that the run must end with."""
        errors = BufferingHandler(capacity=100)
        errors.setLevel(logging.ERROR)
        logging.getLogger("luigi-interface").addHandler(errors)
        try:
            assert self._build(task, flags).status == luigi.LuigiStatusCode.FAILED
        finally:
            logging.getLogger("luigi-interface").removeHandler(errors)
        (error,) = errors.buffer
        assert error.exc_info is None
        return error.getMessage()

    def pending(self, task, **flags):
        """The names of the stages that `build` would run."""
        command = self._task(task, flags)
        command.complete()
        return sorted(stage.name for stage in command.needed() if not stage.complete())

    def _task(self, task, flags):
        paths = {"dataset": self.root / "data", "output_dir": self.output, "config": self.root / "settings.toml"}
        return task(**paths | flags)

    def _build(self, task, flags):
        # Explaining the sample customers' lists is most of a report's cost, and tests/apps/report checks them.
        with mock.patch.object(samples, "HISTORY_QUANTILES", (0.5,)):
            return luigi.build([self._task(task, flags)], local_scheduler=True, detailed_summary=True)

    def arguments(self, task, *flags):
        return [*f"--module pipeline {task} --dataset data --output out --config settings.toml".split(), *flags]

    def start(self, *words, python=()):
        command = [sys.executable, *python, "-m", "luigi", *self.arguments(*words)]
        return subprocess.Popen(command, cwd=self.root, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    def command(self, *words, python=()):
        process = self.start(*words, python=python)
        stdout, stderr = process.communicate()
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def finished(self):
        return {(path.parent.name, path.read_text()) for path in self.output.glob("stages/[!.]*/stage.json")}

    def published(self):
        """A digest of each file or folder at the top of the output, but for the history."""
        return {
            path.name: _digest(path) for path in self.output.glob("[!.]*") if path.name not in ("stages", "history.csv")
        }

    def history(self):
        return pd.read_csv(self.output / "history.csv")


def _digest(path):
    files = sorted(filter(Path.is_file, [path, *path.rglob("*")]))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import rulerec
from rulerec.rules.curation import read_rules

FORMAT_1 = Path(__file__).parent / "format_1"
"""Saved from `tests.shops.shop`, which is simulated. Never regenerate it: every release must load it as it is."""


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(FORMAT_1 / "model", tmp_path / "model")


def test_a_model_of_format_1_gives_its_lists(folder):
    expected, model = pd.read_csv(FORMAT_1 / "lists.csv"), rulerec.load(folder)
    every = pd.concat([model.recommend(k=64), model.recommend(history=["i002", "i012"], k=64)])
    for key in ("rank", "item_id"):  # by both, since items that all but tie may swap places on another processor
        found = expected.merge(every, on=["user_id", key], how="left")
        assert found["score_y"].tolist() == pytest.approx(found["score_x"].tolist(), abs=1e-4)


def test_a_rules_file_of_format_1_is_read():
    assert len(read_rules(FORMAT_1 / "rules.csv").enabled) == len(pd.read_csv(FORMAT_1 / "rules.csv")) > 3


def test_nothing_is_pickled(folder):
    rulerec.load(folder).save(folder)
    assert {path.suffix for path in folder.rglob("*.*")} == {".json", ".parquet", ".safetensors"}


def test_any_damaged_or_missing_file_is_named(folder):
    for path in [path for path in folder.rglob("*") if path.is_file()]:
        content = path.read_bytes()
        for damage in (lambda: path.write_bytes(content[: len(content) // 2]), path.unlink):  # noqa: B023
            damage()
            with pytest.raises(rulerec.InputError, match=path.name):
                rulerec.load(folder)
        path.write_bytes(content)


def test_a_newer_format_asks_for_an_upgrade(folder):
    (folder / "model.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(rulerec.InputError, match=r"format 2.*Upgrade"):
        rulerec.load(folder)


def test_saving_never_deletes_the_user_s_files(folder):
    (folder / "notes.txt").write_text("mine")
    with pytest.raises(rulerec.InputError, match="no part of a model"):
        rulerec.load(folder).save(folder)
    assert (folder / "notes.txt").read_text() == "mine"

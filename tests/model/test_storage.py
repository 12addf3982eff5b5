import json
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import rulerec
from rulerec.model.folder import FORMAT
from tests.shops import QUICK, shop_frames

FORMAT_1 = Path(__file__).parent / "format_1"
"""Saved from `tests.shops.shop`, which is simulated. Never regenerate it: every release must load it as it is."""


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(FORMAT_1 / "model", tmp_path / "model")


def test_nothing_is_pickled(folder):
    rulerec.load(folder).save(folder)
    assert {path.suffix for path in folder.rglob("*.*")} == {".json", ".parquet", ".safetensors"}


@pytest.mark.parametrize("saved_again", [False, True])
def test_any_damaged_or_missing_file_is_named(folder, saved_again):
    if saved_again:
        rulerec.load(folder).save(folder)
    for path in [path for path in folder.rglob("*") if path.is_file()]:
        content = path.read_bytes()
        for damage in (lambda: path.write_bytes(content[: len(content) // 2]), path.unlink):  # noqa: B023
            damage()
            with pytest.raises(rulerec.InputError, match=path.name):
                rulerec.load(folder)
        path.write_bytes(content)


def test_a_newer_format_asks_for_an_upgrade(folder):
    (folder / "model.json").write_text(json.dumps({"format": FORMAT + 1}))
    with pytest.raises(rulerec.InputError, match=rf"format {FORMAT + 1}.*Upgrade"):
        rulerec.load(folder)


def test_saving_never_deletes_the_user_s_files(folder):
    (folder / "notes.txt").write_text("mine")
    with pytest.raises(rulerec.InputError, match="no part of a model"):
        rulerec.load(folder).save(folder)
    assert (folder / "notes.txt").read_text() == "mine"


def test_the_array_models_answer_without_the_heavy_libraries(shop_run, tmp_path):
    shop_run.trained.model.save(tmp_path / "bprmf")
    for name in ("ncf", "ease"):
        rulerec.load(FORMAT_1.with_name("format_2") / name / "model").save(tmp_path / name)
    script = """
import sys, rulerec
for folder in sys.argv[1:]:
    model = rulerec.load(folder)
    user, items = model.users.ids[1], model.items.ids
    assert model.explain(user, model.recommend(user)["item_id"][0]).contributions
    assert len(model.recommend(history=[items[1]], cart=[items[11]])) and len(model.similar(items[1]))
print(sorted({"torch", "luigi", "rdflib", "duckdb"} & set(sys.modules)))
"""
    folders = [*tmp_path.iterdir(), FORMAT_1 / "model"]
    done = subprocess.run([sys.executable, "-c", script, *folders], capture_output=True, text=True)
    assert done.stdout == "[]\n", done.stderr


def test_a_saved_model_keeps_its_preset_and_how_it_reads_data(tmp_path):
    frames = shop_frames(users=40)
    frames["items"] = frames["items"].rename(columns={"item_id": "ref"})
    changes = {"preset": "paper", "data": {"columns": {"items": {"item_id": "ref"}}}, "privacy": {"min_customers": 4}}
    settings = QUICK.changed(changes).changed({"training": {"new_item_weights": True}})
    rulerec.fit(rulerec.Dataset.from_frames(**frames, settings=settings.data), settings).save(tmp_path / "model")

    model = rulerec.load(tmp_path / "model")
    assert (model.settings.preset, model.settings.data, model.snapshot.min_customers) == ("paper", settings.data, 4)
    model.add_items(pd.DataFrame({"code": ["7"], "ref": ["new"], "brand": ["Brand 1"]}))
    assert model.items.ids[-1] == "new"

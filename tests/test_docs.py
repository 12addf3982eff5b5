"""The manual's examples are run, and its links and tables are checked."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import rulerec
from rulerec.settings import method

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_a_shop_s_two_files_become_recommendations(tmp_path):
    (tmp_path / "shop").mkdir()
    for name, rows in zip(("orders", "products"), blocks("docs/your-shop.md", "csv"), strict=True):
        (tmp_path / "shop" / f"{name}.csv").write_text(rows)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    script = "".join(blocks("docs/your-shop.md", "sh"))
    done = subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    lists = pd.read_parquet(tmp_path / "output" / "recommendations.parquet")
    assert set(lists.query("user_id == 'C-3'")["item_id"]) == {"0041", "0042", "0043", "0079"}
    assert "Tea strainer" in done.stdout


@pytest.mark.parametrize("page", ["README.md", "docs/library.md"])
def test_the_python_examples_run(page, sample_run, tmp_path, monkeypatch, capsys):
    sample_run.trained.model.save(tmp_path / "output" / "model")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(rulerec, "fit", lambda *_: sample_run.trained.model, raising=False)  # trained once for all
    (tmp_path / "example.py").write_text("\n".join(blocks(page, "python")))
    runpy.run_path("example.py")
    assert "you bought" in capsys.readouterr().out


def test_every_setting_of_the_method_is_documented():
    text = (ROOT / "docs/settings.md").read_text()
    sections = {name: field.annotation for name, field in rulerec.Settings.model_fields.items()}
    own = {name: kind for name, kind in sections.items() if getattr(kind, "__module__", "") == method.__name__}
    own |= {name: sections[name] for name in ("data", "linking")}
    assert set(re.findall(r"^\| `(\w+\.\w+)`", text, re.MULTILINE)) == {
        f"{name}.{key}" for name, kind in own.items() for key in kind.model_fields
    }


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        headings = re.findall(r"^#+ (.*)", (page.parent / (target or page.name)).read_text(), re.MULTILINE)
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]

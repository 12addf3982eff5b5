"""The manual's examples are run, and its links and tables are checked."""

import re
import runpy
import shlex
import shutil
import tomllib
from contextlib import chdir
from pathlib import Path

import luigi
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from luigi.cmdline_parser import CmdlineParser
from pyarrow import parquet

import pipeline  # noqa: F401 (it sets Luigi's defaults)
import rulerec
from rulerec.apps.cli import main
from rulerec.server import create_app
from rulerec.settings import method
from rulerec.workflow.stages import STAGES

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
YOUR_SHOP = ROOT / "docs/your-shop.md"
READER_S_FILES = {
    "today.csv": "order_id,user_id,timestamp,item_id\nO1,U0141,2019-01-01,P003\n",
    "stock.csv": "item_id,available\nP001,false\n",
    "arrivals.csv": "item_id,title,category\nN1,Oak Case for Apple iPhone 5,Cases\n",
}
"""What the manual's commands expect the reader to bring."""


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def commands(page):
    """The words of each `luigi` or `rulerec` command in a page's indented lines and shell blocks."""
    lines = re.findall(r"^    (?:\$ )?(.*)", page.read_text(), re.MULTILINE) + "".join(blocks(page, "sh")).splitlines()
    parts = [part.strip() for line in lines for part in line.split("&&")]
    return [shlex.split(part, comments=True) for part in parts if part.startswith(("luigi --", "rulerec "))]


def run(words):
    """In this process, which saves importing the library for each command."""
    program, *arguments = words
    if program == "luigi":
        assert luigi.run(arguments, detailed_summary=True).status == luigi.LuigiStatusCode.SUCCESS
    else:
        with pytest.raises(SystemExit) as stop:
            main(arguments)
        assert not stop.value.code, (words, stop.value.code)


def write_your_shop(folder):
    (folder / "shop").mkdir()
    for name, rows in zip(("orders", "products"), blocks(YOUR_SHOP, "csv")[:2], strict=True):
        (folder / "shop" / f"{name}.csv").write_text(rows)


@pytest.fixture(scope="module")
def first_run(sample_run, tmp_path_factory):
    """The output folder of the README's first command. `sample_run` takes its stages, and need not run them again."""
    with chdir(tmp_path_factory.mktemp("readme")):
        run(commands(ROOT / "README.md")[0])
        output = Path("output").resolve()
    for name, stage in STAGES.items():
        for folder in output.glob(f"stages/{stage.task}-*"):
            setattr(sample_run, name, stage.load(folder, "cpu"))
    return output


@pytest.fixture
def reader(first_run, tmp_path, monkeypatch):
    """Work in the folder of someone who has followed the README."""
    shutil.copytree(first_run / "model", tmp_path / "output/model")
    write_your_shop(tmp_path)
    (tmp_path / "shop/entities.csv").write_text("entity_id,label\ne1,Fontebruna\n")
    for name, rows in READER_S_FILES.items():
        (tmp_path / name).write_text(rows)
    monkeypatch.chdir(tmp_path)


def test_a_shop_s_two_files_become_recommendations(tmp_path, monkeypatch, capsys):
    write_your_shop(tmp_path)
    monkeypatch.chdir(tmp_path)
    Path("live.toml").write_text(blocks(YOUR_SHOP, "toml")[0])
    Path("overrides.csv").write_text(blocks(YOUR_SHOP, "csv")[2])
    *first_steps, refresh, serve, read_out = commands(YOUR_SHOP)
    for words in first_steps:
        run(words)
    lists = pd.read_parquet("output/recommendations.parquet")
    assert {"0041", "0042", "0043", "0079"} <= set(lists.query("user_id == 'C-3'")["item_id"])
    assert "0080" not in set(lists["item_id"])  # sold out
    printed = capsys.readouterr().out
    assert "Tea strainer" in printed
    for line in blocks(YOUR_SHOP, "text")[0].splitlines():
        assert line.strip() in printed

    run(refresh)
    with TestClient(create_app(rulerec.load(serve[-1]), None)) as site:
        answer = site.post("/recommend", json={"user": "C-3"}).json()
        assert answer["group"] and {"0041"} == {"0041", "0042"} & {row["item_id"] for row in answer["items"]}
        first = site.post("/similar", json={"item": "0077", "kind": "complement"}).json()["items"][0]
        assert (first["item_id"], first["evidence"]) == ("0079", "pinned")
    with open("shop/orders.csv", "a") as export:
        for number in range(400):
            day = "20.01.2026" if number % 2 else "20.12.2025"
            export.write(f"{600 + number};D-{number // 2};{day};completed;0077;Glass teapot;1\n")
    run(read_out)
    assert "There is no clear difference" in capsys.readouterr().out


def test_every_rulerec_command_runs(reader, capsys):
    found = [words for page in PAGES if page != YOUR_SHOP for words in commands(page) if words[0] == "rulerec"]
    assert len(found) > 10
    for words in found:
        if words[1] not in ("serve", "fetch-graph"):  # one never ends, and the other would ask a public endpoint
            run(words)
            assert any(capsys.readouterr()), words


def test_every_pipeline_command_names_a_task_and_its_flags():
    """Most need a cluster or many trainings, so the pipeline's own tests run their like."""
    found = [words[1:] for page in PAGES for words in commands(page) if words[0] == "luigi"]
    assert len(found) > 5
    for arguments in found:
        with CmdlineParser.global_instance(arguments) as parser:
            assert parser.get_task_obj().get_task_family().endswith(arguments[2])


@pytest.mark.parametrize("page", ["README.md", "docs/library.md"])
def test_the_python_examples_run(page, reader, sample_run, monkeypatch, capsys):
    def fit(dataset, settings):
        """The example asks for the very model that the README's command has trained."""
        assert settings == sample_run.settings and dataset.interactions.equals(sample_run.dataset.interactions)
        return sample_run.trained.model

    monkeypatch.setattr(rulerec, "fit", fit)
    Path("example.py").write_text("\n".join(blocks(ROOT / page, "python")))
    why = runpy.run_path("example.py")["why"]
    assert why.contributions and why.reason in capsys.readouterr().out


def test_the_researcher_s_job_runs(first_run, monkeypatch, capsys):
    monkeypatch.chdir(first_run.parent)
    Path("research.py").write_text("\n".join(blocks(ROOT / "docs/research.md", "python")))
    found = runpy.run_path("research.py")
    assert set(found["model"].rules["rule"]) == set(found["rules"])
    assert found["model"].histories.last_time < found["rows"]["timestamp"][found["is_later"]].min()
    assert found["accuracy"] > 0.55 and found["why"].reason in capsys.readouterr().out


def test_the_stages_files_are_as_documented(first_run):
    """A column in brackets is one that only some datasets have."""
    rows = re.findall(r"^\| (\w*) ?\| `(\S+)` \| (.*?) \|", (ROOT / "docs/stages.md").read_text(), re.MULTILINE)
    documented = {}
    for stage, name, columns in rows:
        documented[stage or [*documented][-1][0], name] = columns
    found = {(path.parent.name.split("-")[0], path.name): path for path in first_run.glob("stages/*/*.parquet")}
    assert set(found) == {key for key in documented if key[1].endswith(".parquet")}
    rules = set(pd.read_csv(first_run / "mined_rules.csv")["rule"])
    for key, path in found.items():
        same = re.fullmatch(r"As `(\w+)\.(csv|parquet)`", documented[key])
        columns = documented[key]
        if same and same[2] == "csv":
            columns = " ".join(f"`{name}`" for name in pd.read_csv(first_run / f"{same[1]}.csv", nrows=0))
        elif same:
            columns = next(text for (_, name), text in documented.items() if name == f"{same[1]}.parquet")
        real = set(parquet.read_schema(path).names) - rules
        always = re.sub(r"\(.*?\)", "", columns)
        assert set(re.findall(r"`(.+?)`", always)) <= real <= set(re.findall(r"`(.+?)`", columns)), key


def test_the_published_pairs_have_the_shop_s_ids_and_positions_lead_to_them(first_run, sample_run):
    pairs = pd.read_parquet(first_run / "pair_features.parquet")
    assert list(pairs)[:4] == ["item_id", "other_item_id", "association", "label"] and set(pairs["label"]) == {0, 1}
    brands = sample_run.dataset.item_attributes.query("attribute == 'brand'").set_index("item_id")["value"]
    is_same_brand = pairs["item_id"].map(brands) == pairs["other_item_id"].map(brands)
    assert is_same_brand.any() and (pairs["brand/^brand"] > 0).equals(is_same_brand)

    (folder,) = first_run.glob("stages/SplitData-*")
    events, users, items = (pd.read_parquet(folder / f"{name}.parquet") for name in ("events", "customers", "items"))
    named = zip(users["user_id"][events["user_position"]], items["item_id"][events["item_position"]], strict=True)
    assert set(named) >= set(sample_run.dataset.interactions[["user_id", "item_id"]].itertuples(index=False))


def test_every_settings_file_is_accepted():
    found = [text for page in PAGES for text in blocks(page, "toml")]
    assert len(found) > 5
    for text in found:
        values = tomllib.loads(text)
        assert rulerec.Settings.from_values(values).model_fields_set >= set(values)


def test_every_setting_of_the_method_is_documented():
    text = (ROOT / "docs/settings.md").read_text()
    sections = {name: field.annotation for name, field in rulerec.Settings.model_fields.items()}
    own = {name: kind for name, kind in sections.items() if getattr(kind, "__module__", "") == method.__name__}
    own |= {name: sections[name] for name in ("data", "linking")}
    assert set(re.findall(r"`(\w+\.\w+)`", " ".join(re.findall(r"^\| (`.*?) \|", text, re.MULTILINE)))) == {
        f"{name}.{key}" for name, kind in own.items() for key in kind.model_fields
    }


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / (target or page.name)
        assert file.is_file(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]

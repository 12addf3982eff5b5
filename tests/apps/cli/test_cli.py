import io
import json
import shlex
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import kg_data
import rulerec
from rulerec.apps.cli import main
from rulerec.apps.cli.options import library_arguments
from rulerec.support.escaping import for_terminal
from tests.hostile_shop import LAST_DAY, MARKUP, USER, shop_run
from tests.serving import RULEREC


@pytest.fixture(scope="module")
def model():
    return shop_run().trained.model


@pytest.fixture(scope="module")
def folder(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cli") / "model"
    model.save(folder)
    return folder


@pytest.fixture
def run(capsys):
    """What a command prints or, if it `fails`, its message."""

    def run(*args, fails=False):
        with pytest.raises(SystemExit) as stop:
            main([*map(str, args)])
        assert bool(stop.value.code) == fails, stop.value.code
        return stop.value.code if fails else capsys.readouterr().out

    return run


def test_help_imports_nothing_heavy():
    done = subprocess.run([sys.executable, "-X", "importtime", *RULEREC[1:], "--help"], capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "recommend" in done.stdout
    assert "typer" in imported
    assert imported.isdisjoint({"torch", "pandas", "numba", "numpy", "fastapi"})


def test_a_serving_install_names_the_package_that_a_command_lacks(folder):
    commands = [
        ["recommend", str(Path(__file__).parents[2] / "model/format_2/ncr/model"), "--user", "u001"],
        ["check", str(kg_data.SAMPLE)],
        ["update", str(folder), str(kg_data.SAMPLE / "interactions.csv"), "--output", str(folder)],
    ]
    script = f"""
import sys
sys.modules.update(dict.fromkeys(["torch", "luigi", "rdflib", "duckdb", "pyoxigraph"]))
from rulerec.apps.cli import main
from rulerec.apps.cli.options import library_arguments
for command in {commands!r}:
    try:
        main(command)
    except SystemExit as stop:
        print(stop.code)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    logic, *others = done.stdout.splitlines()
    assert logic.startswith("ERROR: A model trained as ncr needs the package torch, which is not installed.")
    assert len(others) == 2
    assert all(line.startswith("ERROR: This command needs the package") and "pip install" in line for line in others)


def test_queries_and_the_server_import_nothing_for_training(folder):
    script = f"""
import sys
from contextlib import suppress
from pathlib import Path
from rulerec.apps.cli import main
from rulerec.apps.cli.options import library_arguments
from rulerec.apps.server.reloading import ModelFolder
for command in ("recommend --history i00", "explain --history i00 --item i06", "similar --item i00"):
    with suppress(SystemExit):
        main([command.split()[0], {str(folder)!r}, *command.split()[1:]])
ModelFolder(Path({str(folder)!r})).open()
print(sorted(sys.modules.keys() & {{"torch", "luigi", "rdflib", "duckdb", "numba"}}))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout.count("base score") == 1
    assert done.stdout.splitlines()[-1] == "['numba']"


@pytest.mark.parametrize(
    ("options", "query"),
    [
        (f"--user {USER} <img>shopper001 -k 3", {"users": [USER, "<img>shopper001"], "k": 3}),
        ("--history i00 i06 --exclude i12 i18", {"history": ["i00", "i06"], "exclude": ["i12", "i18"]}),
        ("--history i00 --history i06 --no-reasons", {"history": ["i00", "i06"], "reasons": False}),
        ("--history i00 --items i00 i01 --repeats", {"history": ["i00"], "items": ["i00", "i01"], "repeats": True}),
        ("--history", {"history": []}),
        ("--history i00 --items", {"history": ["i00"], "items": []}),
        ("--user nobody --fallback", {"users": "nobody", "unknown": "fallback"}),
        ("--all-users -k 1", {"k": 1}),
        (f"--user {USER} --cart i02 i08", {"users": USER, "cart": ["i02", "i08"]}),
        ("--cart i02", {"cart": ["i02"]}),
        (
            "--history i00 --where price=..1500.5 --where-not price=-3..200 family=p2 --boost family=p1:5 family=p3:-1",
            {
                "history": ["i00"],
                "where": {"price": {"max": 1500.5}},
                "where_not": {"price": {"min": -3, "max": 200}, "family": "p2"},
                "boost": {"family": {"p1": 5, "p3": -1}},
            },
        ),
        (f"--user {USER} --only-repeats", {"users": USER, "repeats": "only"}),
        (f"--user {USER} --no-repeats --max-per family=1", {"users": USER, "repeats": False, "max_per": {"family": 1}}),
        (
            "--history i00 --where 'brand=<img src=b1.png>' 'brand=<img src=b2.png>' --exclude gone",
            {"history": ["i00"], "where": {"brand": ["<img src=b1.png>", "<img src=b2.png>"]}},
        ),
    ],
)
def test_recommend_gives_the_librarys_lists(run, model, folder, options, query):
    printed = json.loads(run("recommend", folder, *shlex.split(options), "--format", "json"))
    expected = json.loads(model.recommend(**query).to_json(orient="records"))
    assert printed == [pytest.approx(row) for row in expected]


def test_explain_and_similar_give_the_librarys_answers(run, model, folder):
    why = json.loads(run("explain", "--history", "i00", "--cart", "i12", "--item", "i06", "--format", "json", folder))
    assert why == model.explain(None, "i06", history=["i00"], cart=["i12"]).to_dict()
    parts = pd.read_csv(io.StringIO(run("explain", folder, "--user", USER, "--item", "i01", "--format", "csv")))
    assert parts["value"].sum() == pytest.approx(model.explain(USER, "i01").score)
    options = "--item i00 -k 3 --exclude i06 --kind alternative --max-per family=1 --format json"
    similar = json.loads(run("similar", folder, *options.split()))
    expected = model.similar("i00", 3, exclude="i06", kind="alternative", max_per={"family": 1})
    assert [row["item_id"] for row in similar] == list(expected["item_id"]) != []
    for option, count in {"--fill": 10, "--no-fill": 0}.items():
        assert (
            len(json.loads(run("similar", folder, "--item", "new", "--fallback", option, "--format", "json"))) == count
        )


def test_audience_lists_the_librarys_customers(run, model, folder):
    expected = model.audience("i01", 3, repeats=True)
    lines = run("audience", folder, "--item", "i01", "-k", 3, "--repeats").splitlines()
    assert [line.split()[1] for line in lines[::2]] == list(expected["user_id"])
    assert [line.strip() for line in lines[1::2]] == [*map(for_terminal, expected["reason"])]


@pytest.mark.parametrize("form", ["text", "csv", "json"])
@pytest.mark.parametrize("command", ["recommend --history i00", "explain --history i00 --item i06"])
def test_titles_stay_text(run, folder, command, form):
    name, *options = command.split()
    printed = run(name, folder, *options, "--format", form)
    assert MARKUP in printed
    assert "\x1b" not in printed
    assert "\nwww" not in printed
    if form == "csv":
        cells = pd.read_csv(io.StringIO(printed), dtype=str).stack().dropna()
        assert not cells.str.startswith("=").any()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("recommend MODEL", "one of --user ID, --history"),
        ("recommend MODEL --history --boost brand=Orvo", "no amount after 'Orvo'"),
        ("recommend MODEL --history --where price=1..2 price=5", "Give one range"),
        ("similar MODEL --item i00 --where category=Cupz", "The nearest: 'Cups'"),
        ("recommend MODEL --user", "one of --user ID, --history"),
        ("recommend MODEL --user a --history i00", "one of --user ID, --history"),
        ("recommend MODEL --history i00 nothing", "Unknown item id: 'nothing'"),
        ("recommend MODEL --all-users --cart i00", "A cart is one person's"),
        ("recommend MODEL --cart i00 --only-repeats --no-repeats", "Give one of them"),
        ("recommend MODEL --cart i00 --where brand", "NAME=VALUE"),
        ("recommend MODEL --cart i00 --where brnad=Orvo", "They have: "),
        ("recommend MODEL --cart i00 --max-per family=two", "whole numbers"),
        ("update MODEL absent.csv --output next", "absent.csv"),
        ("serve . --port 0", "not a model folder"),
        ("explain MODEL --item i00", "either --user ID or --history"),
        ("similar . --item i00", "not a model folder"),
        ("export MODEL --output graph.csv", ".ttl for Turtle"),
        ("link . --output links.xlsx", "ends in .csv"),
        ("check . --config absent.toml", "absent.toml"),
    ],
)
def test_bad_input_gets_one_message(run, folder, tmp_path, monkeypatch, command, message):
    monkeypatch.chdir(tmp_path)
    assert message in run(*(folder if word == "MODEL" else word for word in command.split()), fails=True)
    assert list(tmp_path.iterdir()) == []


def test_an_error_is_no_traceback_and_no_escape_code(tmp_path):
    done = subprocess.run([*RULEREC, "check", tmp_path / "\x1b[2J"], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert "\N{REPLACEMENT CHARACTER}[2J is not a folder" in done.stderr


def test_serve_names_a_port_in_use(run, folder):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "another --host or --port" in run("serve", folder, "--port", taken.getsockname()[1], fails=True)


def test_check_says_what_was_read_dropped_and_linked(run, tmp_path):
    (tmp_path / "orders.csv").write_text("user_id,item_id\nann,1\nann,1\nbob,2\n")
    (tmp_path / "items.csv").write_text("item_id,title\n1,Casablanca\n2,Unheard Of\n")
    (tmp_path / "entities.csv").write_text("entity_id,label\nQ1,Casablanca\n")
    (tmp_path / "shop.toml").write_text('[data.files]\ninteractions = "orders.csv"')
    printed = run("check", tmp_path, "--config", tmp_path / "shop.toml")
    assert "2 interactions of 2 users" in printed
    assert "1 row repeating a user and item" in printed
    assert "1 of 2 items (50%)" in printed


def test_link_needs_no_interactions_and_keeps_corrections(run, sample_run, tmp_path):
    for name in ("items.csv", "kg.ttl"):
        shutil.copy(kg_data.SAMPLE / name, tmp_path)
    output = tmp_path / "out" / "links.csv"
    run("link", tmp_path, "--output", output)
    run("link", tmp_path, "--output", output)
    assert list(pd.read_csv(output)["entity_id"]) == list(sample_run.links["entity_id"])
    corrected = output.read_bytes().replace(b"P001", b"P002")
    output.write_bytes(corrected)
    assert "your corrections" in run("link", tmp_path, "--output", output, fails=True)
    assert output.read_bytes() == corrected
    assert list(output.parent.iterdir()) == [output]


def test_update_takes_in_new_orders_once(run, folder, tmp_path):
    day = (LAST_DAY + pd.Timedelta(days=1)).date()
    (tmp_path / "new.csv").write_text(f"user_id,item_id,order_id,timestamp\nann,i03,n1,{day}\nann,i09,n1,{day}\n")
    (tmp_path / "stock.csv").write_text("item_id,available\ni09,false\n")
    updated = tmp_path / "model"
    printed = run("update", folder, tmp_path / "new.csv", "--output", updated)
    assert f"as of {day}" in printed
    assert "purchases (+2), 151 customers (+1), 60 items (+0)" in printed
    assert "purchases (+0)" in run(
        "update", updated, tmp_path / "new.csv", "--items", tmp_path / "stock.csv", "--output", updated
    )
    again = json.loads(run("recommend", updated, "--user", "ann", "--only-repeats", "--format", "json"))
    assert [row["item_id"] for row in again] == ["i03"]
    assert rulerec.load(folder).last_day == LAST_DAY.date()


def test_added_items_are_recommended_and_explained(run, folder, tmp_path):
    (tmp_path / "new.csv").write_text("SKU;Name;brand;price\n007;Fresh;<img src=b0.png>;1.234\n")
    command = ["add-items", folder, tmp_path / "new.csv", "--output", tmp_path / "model"]
    assert "new.csv, line 2, column price" in run(*command, fails=True)
    (tmp_path / "comma.toml").write_text('[data]\ndecimal = ","')
    assert "61 items (+1)" in run(*command, "--config", tmp_path / "comma.toml")
    printed = run("recommend", tmp_path / "model", "--history", "i00", "--items", "007")
    assert "Fresh [007]" in printed
    assert "brand (<img src=b0.png>)" in printed
    assert rulerec.load(tmp_path / "model").data.item_attributes["number"].iloc[-1] == 1234
    assert len(rulerec.load(folder).items) == 60


def test_export_holds_purchases_only_when_asked(run, folder, tmp_path):
    run("export", folder, "--output", tmp_path / "facts.nt")
    run("export", folder, "--output", tmp_path / "all.nt", "--purchases")
    facts, everything = ((tmp_path / name).read_text() for name in ("facts.nt", "all.nt"))
    assert "relation:bought" not in facts
    assert everything.count("relation:bought") == len(
        shop_run().dataset.interactions[["user_id", "item_id"]].drop_duplicates()
    )
    assert "shopper" not in everything


def test_a_boost_is_by_value_or_by_measure():
    arguments = library_arguments({"boost": ["", "brand=A:B:0.5", "brand=C:-1", "price=0.3"]})
    assert arguments == {"boost": {"brand": {"A:B": 0.5, "C": -1}, "price": 0.3}}


def test_export_holds_suppliers_and_costs_only_when_asked(run, tmp_path):
    rows = [(f"i{n}", f"Brand {n % 3}", f"Zeta Wholesale {n % 2}", n % 2 + 77.25) for n in range(12)]
    items = pd.DataFrame(rows, columns=["item_id", "brand", "supplier", "cost"])
    orders = pd.DataFrame([(f"u{u}", f"i{(u + 3 * n) % 12}") for u in range(30) for n in range(3)])
    dataset = rulerec.Dataset.from_frames(orders.set_axis(["user_id", "item_id"], axis=1), items)
    settings = rulerec.Settings(training={"epochs": 1, "search": False, "objective": "paper"}, mining={"max_hops": 2})
    rulerec.fit(dataset, settings).save(tmp_path / "model")
    printed = run("export", tmp_path / "model", "--output", tmp_path / "public.nt")
    run("export", tmp_path / "model", "--output", tmp_path / "all.nt", "--private")
    public, everything = ((tmp_path / name).read_text() for name in ("public.nt", "all.nt"))
    assert "supplier" in printed and "relation:brand" in public
    for word in "Zeta", "supplier", "cost", "77.25":
        assert word in everything and word not in public

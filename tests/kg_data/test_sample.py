import subprocess
import sys

import pandas as pd
import pytest

from kg_data import DECOY_RULES, PLANTED_RULES, SAMPLE, locate
from kg_data.simulation import write_sample
from kg_data.simulation.facts import RELATIONS, facts
from rulerec import read_dataset
from rulerec.ingest.readers.rdf import read_rdf
from rulerec.support.errors import InputError


def table(name):
    return pd.read_csv(SAMPLE / f"{name}.csv", dtype=str)


@pytest.fixture(scope="module")
def graph():
    return read_rdf([SAMPLE / "kg.ttl"], language="en", linked=set(), texts=[])


def named_facts(graph):
    name = graph.names.groupby("entity_id")["label"].first()
    return graph.triples.query("relation != 'type'").replace({"head": name.to_dict(), "tail": name.to_dict()})


@pytest.fixture(scope="module")
def edges(graph):
    """The item graph, rebuilt from the files alone: each title is tied to the longest name in it."""
    items, name = table("items"), graph.names.groupby("entity_id")["label"].first()
    labels = sorted(graph.names.itertuples(), key=lambda row: -len(row.label))
    items["entity"] = [
        next((name[row.entity_id] for row in labels if row.label.lower() in title.lower()), None)
        for title in items["title"]
    ]
    is_phone = items["category"] == "Phones"
    columns = items.assign(title_mentions=items["entity"].mask(is_phone)).rename(columns={"item_id": "head"})
    columns = columns.melt("head", ["title_mentions", "colour", "warehouse"], "relation", "tail").dropna()
    return pd.concat([named_facts(graph), columns]).replace(items[is_phone].set_index("entity")["item_id"].to_dict())


def joined_by(rule, edges):
    pairs = pd.DataFrame({"start": table("items")["item_id"], "at": table("items")["item_id"]})
    for step in rule.split("/"):
        hop = edges.loc[edges["relation"] == step.lstrip("^"), ["head", "tail"]]
        hop.columns = ["to", "at"] if step.startswith("^") else ["at", "to"]
        pairs = pairs.merge(hop)[["start", "to"]].rename(columns={"to": "at"}).drop_duplicates()
    return {(start, end) for start, end in pairs.to_numpy() if start != end}


def lift(rule, association, edges):
    """How much likelier an association is where the rule holds, among the items from which it starts."""
    associated = {(a, b) for a, b, kind in table("associations").to_numpy() if kind == association}
    pairs = joined_by(rule, edges)
    starts = {start for start, _ in pairs}
    chance = sum(a in starts for a, _ in associated) / (len(starts) * len(table("items")))
    return len(pairs & associated) / len(pairs) / chance


def test_the_generator_reproduces_the_bundled_files(tmp_path):
    write_sample(tmp_path)
    assert {p.name: p.read_text() for p in tmp_path.iterdir()} == {p.name: p.read_text() for p in SAMPLE.glob("*.csv")}


def test_the_turtle_states_exactly_the_simulation_s_facts_about_phones(graph):
    assert set(named_facts(graph).query(f"relation in {RELATIONS}").itertuples(index=False, name=None)) == set(facts())


@pytest.mark.parametrize("association", PLANTED_RULES)
def test_planted_rules_predict_their_association_and_decoys_do_not(association, edges):
    assert min(lift(rule, association, edges) for rule in PLANTED_RULES[association]) > 5
    # A list of a few dozen pairs meets a decoy only a handful of times, so its lift is mostly chance.
    is_short = (table("associations")["type"] == association).sum() < 200
    assert max(lift(rule, association, edges) for rule in DECOY_RULES) < (2 if is_short else 1.3)


def fitting(edges):
    """Each phone with its own cases, protectors, cables and chargers."""
    return joined_by("^title_mentions", edges) | joined_by("connector/^title_mentions", edges)


def test_the_lists_hold_real_substitutes_and_complements(edges):
    category = table("items").set_index("item_id")["category"]
    same_device = joined_by("title_mentions/^title_mentions", edges)
    has_a_twin = {a for a, b in same_device if category[a] == category[b] != "Headphones"}
    goes_with = fitting(edges) | same_device | joined_by("title_mentions/connector/^title_mentions", edges)
    lists = table("associations")
    assert set(lists.query("type == 'also_viewed'")["item_id"]) >= has_a_twin
    for a, b, kind in lists.to_numpy():
        if "bought" not in kind:
            assert category[a] == category[b] and (a not in has_a_twin or (a, b) in same_device)
        else:
            assert category[a] != category[b] and (a, b) in goes_with


def test_accessories_fit_the_buyer_s_latest_phone(lines, edges):
    sales = lines.query("quantity > 0").sort_values("order_id", kind="stable")
    sales["phone"] = sales["item_id"].where(sales["category"] == "Phones").groupby(sales["user_id"]).ffill()
    accessories = sales.query("category in ['Cases', 'Screen Protectors', 'Cables', 'Chargers']")
    assert set(zip(accessories["phone"], accessories["item_id"], strict=True)) <= fitting(edges)
    assert not sales.duplicated(["order_id", "category"]).any()


def test_a_few_items_have_no_purchases():
    assert 5 <= len(set(table("items")["item_id"]) - set(table("interactions")["item_id"])) <= 20


@pytest.fixture(scope="module")
def lines():
    rows = pd.read_csv(SAMPLE / "interactions.csv", parse_dates=["timestamp"])
    return rows.merge(table("items"))


def test_only_consumables_are_bought_again(lines):
    sales = lines.query("quantity > 0")
    repeats = sales[sales.duplicated(["user_id", "item_id"])]
    assert set(repeats["category"]) == {"Screen Protectors", "Cables"}
    assert len(repeats) > 0.05 * len(sales)


def test_a_case_follows_a_phone(lines):
    sales = lines.query("quantity > 0")
    orders = sales.groupby(["user_id", "timestamp"])["category"].agg(set)
    has_case = orders.map(lambda categories: "Cases" in categories)
    after_phone = orders.map(lambda categories: "Phones" in categories).groupby("user_id").shift(fill_value=False)
    assert has_case[after_phone].mean() > 2 * has_case[~after_phone].mean()


def test_each_quarter_has_its_own_bestseller(lines):
    extras = lines.query("category in ['Headphones', 'Mounts and Extras']")
    bestsellers = extras.groupby(extras["timestamp"].dt.quarter)["item_id"].agg(lambda items: items.mode()[0])
    assert bestsellers.nunique() == 4


def test_the_reader_finds_the_orders_the_returns_and_the_variants(lines):
    dataset = read_dataset(SAMPLE)
    returns = (lines["quantity"] < 0).sum()
    assert returns > 20
    assert len(dataset.interactions) == len(lines) - 2 * returns
    assert dataset.interactions.groupby("order_id").size().max() == 3
    assert set(dataset.items.query("parent_id != ''").groupby("parent_id").size()) == {2}


def test_locate_knows_the_sample_and_folders(tmp_path):
    assert (locate("sample") / "kg.ttl").is_file()
    assert locate(str(tmp_path)) == tmp_path


@pytest.mark.parametrize(
    ("name", "message"),
    [("smaple", "no dataset 'smaple'"), ("", "no dataset")],
)
def test_locate_refuses_anything_else(name, message):
    with pytest.raises(InputError, match=message):
        locate(name)


def test_locating_the_sample_imports_nothing_heavy():
    code = "import sys, kg_data; kg_data.locate('sample'); print({'pandas', 'numpy', 'requests'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"

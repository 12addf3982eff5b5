import csv
from dataclasses import replace

import pandas as pd
import pytest

from rulerec import Dataset
from rulerec.logic.dilr import infer_associations, write_inferred
from rulerec.logic.dilr.catalogue import CatalogueQuestions
from rulerec.settings.dilr import DilrSettings
from rulerec.support.errors import InputError

BRANDS = range(12)
COLOURS = ["red", "green", "blue", "black"]
COLUMNS = ["item_id", "other_item_id", "type", "score", "evidence"]


def shop(titles, pairs):
    """A dataset with no interactions at all, so that reading them would fail."""
    dataset = Dataset.from_frames(
        pd.DataFrame({"user_id": ["u"], "item_id": [next(iter(titles))]}),
        items=pd.DataFrame({"item_id": list(titles), "title": list(titles.values())}),
        associations=pd.DataFrame(pairs, columns=COLUMNS[:3]) if pairs else None,
    )
    return replace(dataset, interactions=None)


@pytest.fixture(scope="module")
def printers():
    """Each brand's printers need its ink, whose text shares no word with theirs. The black printers are new."""
    titles = {f"{colour}{brand}": f"Make{brand} printer, {colour}" for brand in BRANDS for colour in COLOURS}
    titles |= {f"ink{brand}": f"Cartridge no{brand}" for brand in BRANDS} | {"blank": "", "odd": "Umbrella"}
    pairs = [(f"{colour}{brand}", f"ink{brand}", "needs") for brand in BRANDS for colour in COLOURS[:3]]
    return shop(titles, [*pairs, ("red0", "elsewhere", "needs")])


def test_new_items_get_the_planted_association_and_its_evidence(printers):
    table = infer_associations(printers, DilrSettings(steps=60, per_item=1), seed=0)
    assert list(table) == COLUMNS
    assert table[COLUMNS[:3]].to_numpy().tolist() == sorted([f"black{b}", f"ink{b}", "needs"] for b in BRANDS)
    assert table["score"].between(0.3, 1).all()
    assert table["evidence"][0] in [
        f'shares "make0", "printer" with {guide}; {guide} has needs Cartridge no0 (ink0)'
        for guide in (f"Make0 printer, {colour} ({colour}0)" for colour in COLOURS[:3])
    ]


def test_an_items_own_associations_are_not_among_its_documents(printers):
    known = printers.associations
    without = replace(printers, associations=known[known["item_id"] != "red3"])
    item = printers.items["item_id"].tolist().index("red3")
    seen, hidden = (CatalogueQuestions(dataset).question(item, "needs") for dataset in (printers, without))
    assert seen.answers
    assert replace(seen, answers=()) == hidden


def test_where_every_item_has_associations_the_file_has_only_its_header(tmp_path):
    table = infer_associations(shop({"a": "red pen", "b": "blue pen"}, [("a", "b", "like")]), DilrSettings(), 0)
    write_inferred(table, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text("utf-8-sig").split() == [",".join(COLUMNS)]


@pytest.mark.parametrize(
    ("titles", "pairs", "message"),
    [
        ({"a": "", "b": "", "c": "?"}, [("a", "b", "like")], "No item has text"),
        ({"a": "pen", "b": "pen"}, [], "no association"),
        ({"a": "pen", "b": "pen"}, [("a", "elsewhere", "like")], "no association"),
        ({"a": "pen", "b": "ink", "c": "cup"}, [("a", "b", "like")], "can be reached"),
    ],
)
def test_a_dataset_with_nothing_to_learn_from_is_refused(titles, pairs, message):
    with pytest.raises(InputError, match=message):
        infer_associations(shop(titles, pairs), DilrSettings(), 0)


def test_the_file_holds_no_formula_and_keeps_ids_as_spelt(tmp_path):
    table = pd.DataFrame([["007", "=A1", "@type", 0.25, '+é, "x"\r=1']], columns=COLUMNS)
    write_inferred(table, tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file)) == [COLUMNS, ["007", "'=A1", "'@type", "0.25", '\'+é, "x"\r=1']]

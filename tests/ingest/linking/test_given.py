import pytest

from rulerec.ingest.linking import coverage, link_items
from rulerec.ingest.readers.reading import read_dataset
from rulerec.settings.method import LinkingSettings
from rulerec.support.errors import InputError
from rulerec.support.files import write_csv

TITLES = ["Copycat (1995)", "Postino, Il", "Samsung Galaxy S4 16GB", "Amelie", "Toy Story", "Heat"]
LABELS = ["Copycat (film)", "Il Postino: The Postman", "Galaxy S4", "Amélie", "Toy Story", "Heat (1995 film)"]
NAMES = [(f"e{number}", label) for number, label in enumerate(LABELS)]
DEFAULTS = LinkingSettings()


def links_to(numbers):
    return {"item_id": [str(item) for item in range(len(numbers))], "entity_id": [f"e{n}" for n in numbers]}


def test_right_links_pass(dataset):
    links = link_items(dataset(TITLES, NAMES, links=links_to(range(6))), DEFAULTS)
    assert links["entity_id"].tolist() == [entity for entity, _ in NAMES]
    assert links["evidence"].str.contains("agrees").all()


def test_links_numbered_for_another_edition_stop_the_run_unless_trusted(dataset):
    shifted = dataset(TITLES, NAMES, links=links_to([1, 2, 3, 4, 5, 0]))
    with pytest.raises(InputError, match=r"(?s)6 of 6.*Copycat.*Il Postino.*trust_links"):
        link_items(shifted, DEFAULTS)
    assert len(link_items(shifted, LinkingSettings(trust_links=True))) == 6


def test_links_to_the_wrong_model_numbers_stop_the_run(dataset):
    names = [(f"e{number}", f"Samsung Galaxy S{number + 3}") for number in range(3)]
    with pytest.raises(InputError, match="3 of 3"):
        link_items(dataset([label for _, label in names], names, links=links_to([1, 2, 0])), DEFAULTS)


def test_one_odd_link_is_kept_and_named(dataset, caplog):
    links = link_items(dataset(TITLES, NAMES, links=links_to([0, 1, 2, 3, 4, 0])), DEFAULTS)
    assert len(links) == 6
    assert "'Heat'" in caplog.text


def test_a_graph_with_no_names_passes_any_links_and_finds_none(dataset):
    triples = [("e0", "sequel", "e1")]
    assert len(link_items(dataset(TITLES, triples=triples, links=links_to([1, 0])), DEFAULTS)) == 2
    assert link_items(dataset(TITLES, triples=triples), DEFAULTS).empty


def test_an_item_given_two_entities_mentions_both(dataset):
    links = link_items(dataset(TITLES, NAMES, links={"item_id": ["0", "0"], "entity_id": ["e0", "e1"]}), DEFAULTS)
    assert links["kind"].tolist() == ["mentions", "mentions"]


def test_written_links_are_inert_and_come_back_corrected(tmp_path):
    (tmp_path / "items.csv").write_text("item_id,title\n=1,=Amélie\n007,Case for Galaxy S4\n7,Heat\n8,Other\n", "utf-8")
    (tmp_path / "entities.csv").write_text("entity_id,label\n@a,Amélie\ns4,Galaxy S4\nheat,Heat\n", "utf-8")
    shop = read_dataset(tmp_path, need_interactions=False)
    found = link_items(shop, DEFAULTS)
    assert coverage(shop, found) == {"items": 4, "linked": 3, "same": 2, "mentions": 1}

    path = tmp_path / "links.csv"
    write_csv(found, path)
    lines = path.read_text("utf-8").splitlines()
    assert lines[-1].startswith("'=1,'@a,same,title,'=Amélie,")
    path.write_text("\n".join(line for line in lines if ",heat," not in line), "utf-8")
    again = link_items(read_dataset(tmp_path, need_interactions=False), DEFAULTS)
    columns = ["item_id", "entity_id", "kind", "field"]
    assert again[columns].to_numpy().tolist() == [["007", "s4", "mentions", "title"], ["=1", "@a", "same", "title"]]

"""The graph's side of a dataset: associations, triples, names and the links that tie them to items."""

from dataclasses import dataclass

import pandas as pd

from rulerec.data.cells import among, distinct_sorted, lacking, stated
from rulerec.data.dataset import Facts, no_rows
from rulerec.ingest.readers.columns.attributes import usual_spellings
from rulerec.ingest.readers.tables.ids import canonical_ids
from rulerec.ingest.readers.tables.table import Table, counted
from rulerec.support.escaping import from_spreadsheet

_LABEL_RELATION = "(.*[#:])?(pref|has_?)?(label|name|title)>?"


@dataclass(frozen=True)
class Knowledge:
    triples: pd.DataFrame
    """`head`, `relation`, `tail`, sorted."""
    names: pd.DataFrame
    """`entity_id`, `label`: each entity's name, then its aliases."""
    notes: list[str]


def associations_of(table: Table) -> pd.DataFrame:
    types = usual_spellings(table["type"].replace("", "related"), table, "type")
    table.rows = table.rows[["item_id", "other_item_id"]].assign(type=types)
    table.drop(table["item_id"] == table["other_item_id"], "joining an item to itself")
    return table.distinct()


def table_knowledge(kg: Table, entities: Table, needs_names: bool) -> Knowledge:
    """`needs_names` says that items must be linked by their text. With no `entities`, their names are then those of
    the graph's label relation, or else its ids.
    """
    kg.rows = pd.concat([canonical_ids(kg["head"]), kg["relation"], canonical_ids(kg["tail"])], axis="columns")
    kg.drop(kg["head"] == kg["tail"], "joining an entity to itself")
    triples = kg.distinct()
    if needs_names and entities.rows.empty and len(triples):
        is_label = triples["relation"].str.fullmatch(_LABEL_RELATION, case=False)
        entities.rows = triples[is_label].rename(columns={"head": "entity_id", "tail": "label"})
        triples = triples[~is_label].reset_index(drop=True)
        if entities.rows.empty and len(names := _ids_as_names(triples)):
            kg.note("has no labels, so its ids are the names")
            return Knowledge(triples, names, [])
    return Knowledge(triples, _names(entities), [])


def _ids_as_names(triples: pd.DataFrame) -> pd.DataFrame:
    """`Tin Orchard` is a name, as is the end of `http://dbpedia.org/resource/Rome`. `Q42` and `m.01` are none."""
    ids = pd.concat([triples["head"], triples["tail"]]).drop_duplicates().sort_values(ignore_index=True)
    labels = ids.str.replace(r"^<?https?://.*[/#]|>$|^/c/\w+/|/[nvar](/.*)?$", "", regex=True).str.replace("_", " ")
    is_name = labels.str.contains(r"\p{L}{2}") & ~labels.str.fullmatch(r"[mg]\.[\da-z ]+|[\w:./-]*\d[\w:./-]*")
    names = pd.DataFrame({"entity_id": ids, "label": labels})[is_name & (is_name.mean() >= 0.5)]
    return names.reset_index(drop=True)


def merged(first: Knowledge, second: Knowledge) -> Knowledge:
    """Where both name an entity, the first gives its name."""
    triples = distinct_sorted(pd.concat([first.triples, second.triples])) if len(first.triples) else second.triples
    names = pd.concat([first.names, second.names]).drop_duplicates()
    return Knowledge(triples, names.sort_values("entity_id", kind="stable", ignore_index=True), second.notes)


def _names(entities: Table) -> pd.DataFrame:
    """Labels come before aliases. Row order must not matter, so of several labels the longest is the name."""
    if entities.rows.empty:
        return no_rows("entity_id", "label")
    rows = entities.rows[["label"]].assign(entity_id=canonical_ids(entities["entity_id"]), alias=False)
    aliases = rows.assign(label=stated(entities["aliases"]).str.split("|"), alias=True).dropna().explode("label")
    names = pd.concat([rows, aliases]).astype({"label": "str"})
    names["label"] = names["label"].str.strip()
    names["brevity"] = -names["label"].str.len()
    ranked = distinct_sorted(names.loc[names["label"] != "", ["entity_id", "alias", "brevity", "label"]])
    return ranked[["entity_id", "label"]].drop_duplicates(ignore_index=True)


def given_links(links: Table, catalogue: pd.Series) -> pd.DataFrame:
    """The links of items in the catalogue. The table may be the linker's own output, edited in a spreadsheet."""
    rows = links.rows.reindex(columns=["item_id", "entity_id", "kind", "field"], fill_value="")
    rows = rows.map(from_spreadsheet).astype("str")
    kinds = rows["kind"].str.lower().replace({"": "same", "mention": "mentions"})
    links.refuse(~kinds.isin(["same", "mentions"]), "kind", "is not a kind of link. Write same or mentions.")
    links.require_some(rows["item_id"], catalogue, "no link matches an item")
    links.rows = rows.assign(entity_id=canonical_ids(rows["entity_id"]), kind=kinds)
    links.drop(~among(rows["item_id"], catalogue), "whose item is not in the catalogue")
    return links.distinct()


def entity_ids(graph: Knowledge | Facts) -> pd.Series:
    return pd.concat([graph.triples["head"], graph.triples["tail"], graph.names["entity_id"]])


def check_linked_entities(links: Table, knowledge: Knowledge) -> None:
    linked = links["entity_id"].drop_duplicates()
    if len(linked):
        entities = entity_ids(knowledge)
        links.require_some(linked, entities, "no link matches an entity" if len(entities) else "there is no kg")
        if absent := len(lacking(linked, entities)):
            links.note(f"the graph has nothing about {counted(absent, 'linked id')}")

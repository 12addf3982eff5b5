"""Brings a graph's table of any shape into triples and names."""

import re
from dataclasses import replace

import pandas as pd

from rulerec.data.cells import or_else
from rulerec.ingest.readers.columns.roles import COLUMNS
from rulerec.ingest.readers.headers import Columns, plain, saying, words
from rulerec.ingest.readers.tables.table import Table, join_tables

_SPARQL_TERM = r'^<(\S+)>$|^"?(.*?)"?@[a-z]{2}(?:-\w+)?$'
"""SPARQL's TSV results write `<iri>` and `"text"@en`."""


def graph_tables(kg: Table, columns: Columns) -> tuple[Table, Table | None]:
    """A graph's table as triples, and the names in its label columns: `filmLabel` names `film`.

    With no columns for head and tail, each row is about the entity in its first column, and the others are relations.
    """
    rows = kg.rows
    labels = _label_columns(list(rows))
    ids = rows.drop(columns=list(labels.values()))
    if roles := _triple_columns(ids, labels, columns):
        if "relation" not in roles:
            ids["relation"] = "related"
        elif label := labels.get(roles["relation"]):
            ids[roles["relation"]] = or_else(rows[label], rows[roles["relation"]])
        labels = {end: labels[end] for end in (roles["head"], roles["tail"]) if end in labels}
        if "_labels" in rows:  # Neo4j writes the nodes, each with its id and name, as further rows of the table
            rows["label"] = or_else(kg["name"], or_else(kg["title"], kg["_id"]))
            ids = ids[rows[roles["head"]] != ""]
            labels = {"_id": "label"}
        triples = replace(kg, rows=ids, headers=roles)
    elif len(ids.columns) > 1 and not columns.chosen:
        rows = rows.replace(_SPARQL_TERM, r"\1\2", regex=True)
        head, *relations = ids.columns.drop(saying(ids, ".+ (description|alt label)"))
        labels |= {header: header for header in ids if re.search("(?<!Alt)Label$", header)}  # a query that chose no ids
        facts = rows.melt(head, relations, "relation ", "tail ", ignore_index=False).set_axis(columns.required, axis=1)
        facts["relation"] = facts["relation"].str.replace(r"^\?|(Label|[ _]?(id|Id|ID))$", "", regex=True)
        facts = facts.assign(tail=facts["tail"].str.split("|")).explode("tail").astype("str")
        triples = join_tables([replace(kg, rows=facts[facts["tail"] != ""].drop_duplicates())])
        triples.note(f"took each row as facts about its {head}, and the other columns as relations")
    else:
        return kg, None
    if not labels:
        return triples, None
    names = pd.concat(rows[list(pair)].set_axis(["entity_id", "label"], axis=1) for pair in labels.items())
    # Wikidata gives an entity's id as its label where it has none.
    is_name = (names["entity_id"] != "") & ~names["label"].str.fullmatch(r"|Q\d+")
    return triples, Table(kg.source, names[is_name].drop_duplicates(ignore_index=True))


def is_graph(headers: list[str]) -> bool:
    """Whether these are the columns of triples, or of a SPARQL query's results."""
    return COLUMNS["kg"].count_in(headers) == 3 or sum(header.endswith("Label") for header in headers) > 1


def _triple_columns(ids: pd.DataFrame, labels: dict[str, str], columns: Columns) -> dict[str, str]:
    """The headers of the head, the tail and any relation, if each row is one triple."""
    roles = {role: header for role in columns.required if (header := columns.likeliest(role, ids))}
    if {"head", "tail"} <= set(roles):
        return roles
    relations = saying(ids, "(relation|predicate|prop(erty)?|p|wd)( id| label)?")
    ends = list(ids.drop(columns=relations))
    ends = named if len(named := [header for header in ends if header in labels]) > 1 else ends
    return {"head": ends[0], "relation": relations[0], "tail": ends[1]} if relations and len(ends) > 1 else {}


def _label_columns(headers: list[str]) -> dict[str, str]:
    """For each column of ids that has one, the header of its labels."""
    by_noun = {plain(re.sub(" (id|uri|iri|qid)$", "", words(header))): header for header in reversed(headers)}
    if saying(headers[1:2], "label|name|title") and COLUMNS["kg"].count_in(headers) < 2:
        by_noun[""] = headers[0]
    nouns = {header: re.sub("(label|name|title)$", "", plain(header)) for header in reversed(headers)}
    return {by_noun[noun]: header for header, noun in nouns.items() if noun != plain(header) and noun in by_noun}

"""Brings tables of other shapes into ours: orders that span rows, properties as rows, and graphs with more columns."""

import re
from dataclasses import replace

import pandas as pd

from rulerec.data.cells import among, coded
from rulerec.ingest.readers.columns.headers import Columns, plain, sample_of, says, words
from rulerec.ingest.readers.columns.meanings import meaning_of
from rulerec.ingest.readers.columns.roles import COLUMNS
from rulerec.ingest.readers.tables.table import Table, counted, join_tables
from rulerec.ingest.readers.tables.times import parse_times
from rulerec.settings.data import DataSettings

MOST_PROPERTIES = 100
_PROPERTY = "(property|attribute|attr|feature|meta|field|spec|characteristic)"
_CODED_NAME = r"^\[(\S+)\] (.+)$"
_NOT_SET = "(not set)"
"""What Google Analytics writes for a missing value."""


def split_coded_names(orders: Table, columns: Columns) -> None:
    """Odoo writes a product as `[RUG_01] Fen Rug`: its id, and its title."""
    item = columns.likeliest("item_id", orders.rows)
    if item and sample_of(orders.rows[item]).str.match(_CODED_NAME).mean() > 0.5:
        codes, names = (orders.rows[item].str.replace(_CODED_NAME, part, regex=True) for part in (r"\1", r"\2"))
        orders.rows = orders.rows.assign(**{item: codes, "product title": names})


def reshaped_orders(orders: Table, users: Table | None, settings: DataSettings) -> Table:
    """The interactions, whose columns have their roles, with all that a line needs in the line's own row."""
    rows = orders.rows
    # Some marketplaces give a customer a new id with each order, and keep the lasting one in the customers' table.
    if users and (header := next((h for h in users.rows if says(h, "(customer|user) unique id")), None)):
        lasting = users.rows.pop(header).replace("", None).fillna(users.rows["user_id"])
        rows["user_id"] = (
            rows["user_id"].map(dict(zip(users.rows["user_id"], lasting, strict=True))).fillna(rows["user_id"])
        )
        users.rows["user_id"] = lasting
        users.note(f"took {header} as the customer of each order")
    for header in [header for header in rows if says(header, "(event )?value") and "event" in rows]:
        if "rating" not in rows and (is_rating := rows["event"].str.fullmatch("(?i)rat(e|ed|ing)")).any():
            rows["rating"] = rows.pop(header).where(is_rating, "")
    _continue_orders(orders)
    if "event" in rows:
        _spread_refunds(orders, settings)
    return orders


def _continue_orders(orders: Table) -> None:
    """Give a line with no order, customer or time those of the row above, as Odoo's exports and pivot tables mean."""
    rows = orders.rows
    of_the_order = list(rows.columns.intersection(["order_id", "user_id", "timestamp"]))
    goes_on = rows[of_the_order].eq("").all(axis="columns")
    if len(of_the_order) > 1 and goes_on.any():
        goes_on &= (rows["item_id"] != "") & ~rows["item_id"].str.match("(grand |sub)?total", case=False)
        # With an order id, the other cells of an order are filled in later, from any of its lines.
        shared = ["order_id"] if "order_id" in rows else rows.columns.intersection([*of_the_order, "status", "event"])
        above = rows[shared].mask(goes_on, axis="index").ffill().fillna("")
        orders.rows = rows.assign(**{column: above[column] for column in shared})
        orders.note(f"took {counted(goes_on.sum(), 'row')} with no order or customer as lines of the order above")


def _spread_refunds(orders: Table, settings: DataSettings) -> None:
    """A refund that names an order and no item is a refund of each line of that order."""
    rows = orders.rows
    rows["item_id"] = rows["item_id"].replace(_NOT_SET, "")
    if "order_id" in rows:
        meaning = coded(rows["event"]).map(lambda value: meaning_of(value, "event", settings.meanings))
        unnamed = (rows["item_id"] == "") & rows.get("title", rows["item_id"]).isin(["", _NOT_SET])
        refunds = (meaning == "return") & unnamed & ~rows["order_id"].isin(["", _NOT_SET])
        if refunds.any():
            # The lines stay as cancelled ones, so that an update removes them from a model that has them.
            undone = (meaning == "purchase") & among(rows["order_id"], rows["order_id"][refunds])
            rows.loc[undone, "cancelled"] = "true"
            orders.rows = rows.fillna("")
            orders.drop(refunds, "of a refund with no item, which undoes its whole order")


def property_columns(rows: pd.DataFrame) -> tuple[str, str, str] | None:
    """The headers of the item, the property and its value, if the table has a row for each property of an item."""
    values = [header for header in rows if says(header, f"({_PROPERTY} )?(value|val)")]
    names = [header for header in rows if says(header, f"{_PROPERTY}( (name|key|code|label|id))?")]
    names += [header for header in rows if says(header, "key|name") and len(rows.columns) <= 4]
    if not (values and names and 3 <= len(rows.columns) <= 6) or COLUMNS["interactions"].likeliest("user_id", rows):
        return None
    others = rows.drop(columns=[values[0], names[0]])
    return COLUMNS["items"].likeliest("item_id", others) or others.columns[0], names[0], values[0]


def from_properties(table: Table) -> Table:
    """A row per item, with a column per property. Of dated values the latest stands; undated ones are a list."""
    if not (headers := property_columns(table.rows)):
        return table
    key, name, value = headers
    rows = table.rows[table.rows[name] != ""]
    spellings = rows[name].groupby(rows[name].str.casefold()).transform("max")
    rows = rows.assign(**{key: rows[key].str.replace(r"^(\d+)\.0$", r"\1", regex=True), name: spellings})
    changed = [header for header in rows if says(header, "(updated|modified|changed|valid).*")]
    if dated := COLUMNS["interactions"].likeliest("timestamp", rows) or next(iter(changed), None):
        times = parse_times(table, dated, None)[rows.index].fillna(0)
        rows = rows[times == times.groupby([rows[key], rows[name]]).transform("max")]
    counts = rows[name].value_counts().sort_index().sort_values(ascending=False, kind="stable")
    if len(counts) > MOST_PROPERTIES:
        table.note(f"kept the commonest {MOST_PROPERTIES} of {len(counts):,} properties; data.sql can choose others")
    rows = rows[among(rows[name], counts.index[:MOST_PROPERTIES].to_series()) & (rows[name] != key)]
    cells = rows[[key, name, value]].drop_duplicates().sort_values(value).set_index([key, name])[value]
    cells = cells[(cells != "") | ~cells.index.duplicated(keep=False)]
    several = cells.index.duplicated(keep=False)
    cells = pd.concat([cells[~several], cells[several].groupby(level=[0, 1]).agg("|".join)])
    wide = cells.unstack(fill_value="").rename(columns=lambda label: re.sub(r"^(?=\d+$)", "property ", label))
    table.note(f"took each row as a property of its item, named by {name}")
    rows = wide.rename_axis(columns=None).reset_index().astype("str")
    return Table(table.file_names(), rows, table.notes, "item", query=table.query)


def graph_tables(kg: Table, columns: Columns) -> tuple[Table, Table | None]:
    """A graph's table as triples, and the names in its label columns: `filmLabel` names `film`.

    With no columns for head and tail, each row is about the entity in its first column, and the others are relations.
    """
    rows = kg.rows
    labels = _label_columns(list(rows))
    ids = rows.drop(columns=list(labels.values()))
    if roles := _triple_columns(ids, labels, columns):
        if "relation" not in roles:
            ids = ids.assign(relation="related")
        elif label := labels.pop(roles["relation"], None):
            ids[roles["relation"]] = rows[label].mask(rows[label] == "", rows[roles["relation"]])
        labels = {header: label for header, label in labels.items() if header in roles.values()}
        triples = replace(kg, rows=ids, headers=roles)
        # Neo4j writes the nodes, each with its id and name, as further rows of the same table.
        is_node = rows[roles["head"]] == ""
        node = COLUMNS["entities"].likeliest("entity_id", rows[is_node])
        if node and is_node.any():
            triples.rows = ids[~is_node]
            rows = (
                rows[is_node].assign(label=rows.filter(regex="(?i)^(name|title|label)$").max(axis="columns")).fillna("")
            )
            labels = {node: "label"}
    elif len(ids.columns) > 1 and not columns.chosen:
        rows = rows.apply(_without_sparql_syntax)
        ids = ids.drop(columns=[header for header in ids if says(header, ".+ (description|alt label)")])
        labels |= {header: header for header in ids if header.endswith("Label")}  # a query that chose no ids
        head, *relations = ids.columns
        facts = rows[list(ids)].melt(head, relations, "relation ", "tail ", ignore_index=False)
        facts = facts.set_axis(columns.required, axis="columns").astype("str")
        facts["relation"] = facts["relation"].str.replace(r"^\?|(Label|[ _]?(id|Id|ID))$", "", regex=True)
        facts = facts.assign(tail=facts["tail"].str.split("|")).explode("tail").astype("str")
        triples = join_tables([replace(kg, rows=facts[facts["tail"] != ""].drop_duplicates())])
        triples.note(f"took each row as facts about its {head}, and the other columns as relations")
    else:
        return kg, None
    pairs = [rows[[header, label]].set_axis(["entity_id", "label"], axis="columns") for header, label in labels.items()]
    if not pairs:
        return triples, None
    names = pd.concat(pairs).drop_duplicates(ignore_index=True)
    # Wikidata gives an entity's id as its label where it has none.
    is_name = names.ne("").all(axis="columns") & ~names["label"].str.fullmatch(r"Q\d+")
    return triples, Table(kg.source, names[is_name])


def is_graph(headers: list[str]) -> bool:
    """Whether these are the columns of triples, or of a SPARQL query's results."""
    return COLUMNS["kg"].count_in(headers) == 3 or sum(header.endswith("Label") for header in headers) > 1


def _triple_columns(ids: pd.DataFrame, labels: dict[str, str], columns: Columns) -> dict[str, str]:
    """The headers of the head, the tail and any relation, if each row is one triple."""
    roles = {role: header for role in columns.required if (header := columns.likeliest(role, ids))}
    if {"head", "tail"} <= set(roles):
        return roles
    relations = [header for header in ids if says(header, "(relation|predicate|prop(erty)?|p|wd)( id| label)?")]
    ends = [header for header in ids if header not in relations]
    ends = named if len(named := [header for header in ends if header in labels]) > 1 else ends
    return dict(zip(columns.required, [ends[0], relations[0], ends[1]], strict=True)) if relations and ends[1:] else {}


def _label_columns(headers: list[str]) -> dict[str, str]:
    """For each column of ids that has one, the header of its labels."""
    by_noun = {plain(re.sub(" (id|uri|iri|qid)$", "", words(header))): header for header in reversed(headers)}
    labels: dict[str, str] = {}
    for header in headers:
        named = re.fullmatch("(.*?) ?(label|name|title)", words(header))
        if named and plain(named[1]) in by_noun:
            labels.setdefault(by_noun[plain(named[1])], header)
        elif named and not named[1] and header == headers[1] and COLUMNS["kg"].count_in(headers) < 2:
            labels.setdefault(headers[0], header)
    return labels


def _without_sparql_syntax(cells: pd.Series) -> pd.Series:
    """SPARQL's TSV results write `<iri>` and `"text"@en`."""
    return cells.str.replace(r'^<(\S+)>$|^"?(.*?)"?@[a-z]{2}(?:-\w+)?$', r"\1\2", regex=True)

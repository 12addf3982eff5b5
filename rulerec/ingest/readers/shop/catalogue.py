"""The catalogue: every product that is listed or was ordered, with its text, its parent and whether it is on sale."""

from dataclasses import replace

import pandas as pd

from rulerec.data.cells import among, lacking, or_else, stated, unescaped, without_markup
from rulerec.ingest.readers.columns.item_columns import commonest, drop_varying_columns
from rulerec.ingest.readers.columns.meanings import are
from rulerec.ingest.readers.headers import plain
from rulerec.ingest.readers.shop.stock import SALE_FACTS, take_sale_facts, with_availability
from rulerec.ingest.readers.shop.variants import (
    clear_shared_ids,
    drop_store_views,
    inherit,
    name_options,
    names_in_orders,
    unpack_attributes,
)
from rulerec.ingest.readers.tables.ids import bare_ids, check_ids, drop_rounded_ids
from rulerec.ingest.readers.tables.table import Table, counted, samples
from rulerec.settings.data import DataSettings

LONGEST_USUAL_TITLE = 100
_BREAKS = " *[\n\t\N{NO-BREAK SPACE}]\\s*"


def tidy_listing(items: Table, ordered: pd.Series, settings: DataSettings) -> None:
    """Leave in `items` only the rows that are items, the columns that describe them, and the `SALE_FACTS`."""
    if items.rows.empty:
        return
    items["item_id"] = bare_ids(items["item_id"])
    drop_store_views(items)
    unpack_attributes(items, settings.ignore_columns)
    clear_shared_ids(items, ordered)
    inherit(items)
    if "title" in items:  # order lines call a product that has no id by its name
        titles = items["title"]
        names = names_in_orders(items)
        items.fill("item_id", names.mask(among(titles, ordered) & ~among(names, ordered), titles))
    name_options(items)
    check_ids(items, "item_id")
    drop_rounded_ids(items, "item_id", ordered)
    totals = are(items["item_id"], "(grand )?totals?:?")
    items.drop(totals & ~among(items["item_id"], ordered), "of totals")
    if _follows_stock(settings):
        take_sale_facts(items, settings.decimal)
    else:
        items.remove(*SALE_FACTS, "hidden parent")
    drop_varying_columns(items)
    items.tell(items["item_id"].duplicated(), "merged ROWS repeating an item")


def title_from_description(items: Table) -> None:
    """Tills and stock systems call a product's name its description. A long text is a description all the same."""
    if not items.has("title") and stated(items["description"]).str.len().median() <= LONGEST_USUAL_TITLE:
        items["title"] = items.rows.pop("description")
        items.note("took the descriptions as titles")


def _follows_stock(settings: DataSettings) -> bool:
    return settings.columns.get("items", {}).get("available") != ""


def as_listed(
    catalogue: pd.DataFrame, listing: Table, ordered: pd.Series, is_shop: bool, settings: DataSettings
) -> pd.DataFrame:
    """`catalogue`, with a `listing_status` that also says whether the products file, `listing`, has each item.

    A shop's file holds all that is on sale, so an item that it lacks is `removed`. A benchmark's may describe only
    some items, and so may a table of further facts, which has neither titles nor stock.
    """
    listed = listing["item_id"]
    if listed.empty:
        return catalogue
    unlisted = lacking(ordered, listed)
    if len(ordered):
        listing.require_some(listed, ordered, "it lists none of the items in the interactions")
    if len(unlisted):
        listing.note(f"does not list {counted(len(unlisted), 'item')} of the interactions, such as {samples(unlisted)}")
    if not _follows_stock(settings):
        return catalogue

    has_stock = set(listing).intersection(SALE_FACTS)
    is_whole = bool(has_stock) or (is_shop and ("title" in listing or len(unlisted) < len(ordered) / 2))
    is_listed = among(catalogue["item_id"], pd.concat([listed, listing.rows.get("parent_id")]))
    status = catalogue["listing_status"]
    status = status.mask(is_listed & (status == ""), "active").mask(~is_listed & is_whole, "removed")
    if removed := (status == "removed").sum():
        listing.note(
            f"will not recommend the {counted(removed, 'item')} that it lacks; "
            'available = "" under data.columns.items puts every item on sale'
        )
    return with_availability(catalogue.assign(listing_status=status), ordered)


def completed(items: Table, described: Table) -> Table:
    """`items`, with the rows, columns and blank cells that the order lines can supply."""
    if described.rows.empty:
        return items
    if items.rows.empty:
        return described
    spellings = {plain(column): column for column in items.rows}
    extra = described.rows.rename(columns=lambda column: spellings.get(plain(column), column)).set_index("item_id")
    unlisted = extra.drop(items["item_id"], errors="ignore").reset_index()
    unlisted.index += items.rows.index.max() + 1
    rows = pd.concat([items.rows, unlisted]).fillna("")
    for column in extra:
        rows[column] = or_else(rows[column], rows["item_id"].map(extra[column]))
    return replace(items, rows=rows)


def catalogue_of(items: Table, ordered: pd.Series, browsed: pd.Series) -> pd.DataFrame:
    """The columns of `Dataset.items`, sorted by id, for the rows of `items` and the ids ordered or browsed."""
    ids = pd.concat([items["item_id"], ordered, browsed]).drop_duplicates().sort_values(ignore_index=True)
    catalogue = ids.to_frame()
    for column in ("title", "description", "parent_id", *SALE_FACTS):
        catalogue[column] = commonest(items, column).reindex(ids, fill_value="").array if column in items else ""
    catalogue["title"] = unescaped(catalogue["title"]).str.replace(_BREAKS, " ", regex=True).str.normalize("NFC")
    catalogue["description"] = without_markup(catalogue["description"]).str.normalize("NFC")
    catalogue["sold_out"] = catalogue["sold_out"] == "true"
    catalogue.insert(4, "available", True)
    return with_availability(catalogue, ordered)

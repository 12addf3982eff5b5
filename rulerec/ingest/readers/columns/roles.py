"""The columns of each table, and the clues by which they are known."""

from dataclasses import replace
from functools import partial

import pandas as pd

from rulerec.ingest.readers.columns.headers import Clue, Columns
from rulerec.ingest.readers.columns.meanings import BOUGHT, NO, YES, are_events, are_statuses, mix_views_and_purchases
from rulerec.settings.data import DataSettings, TableName
from rulerec.support.errors import InputError

DATE = (
    r"(?:[A-Za-z]{3,9},? )?(?:\d{4}[./-]\d\d?[./-]\d\d?|\d\d?([./-]\d\d?[./-]|[./ -][A-Za-z]{3,9}[./ -])(?:\d\d)?\d\d"
    r"|[A-Za-z]{3,9} \d\d?, \d{4})(?:,?[ T].*)?"
)
_TIME_AS_NUMBER = r"(\d{9,10}|\d{12,14}|\d{16}|\d{19}|(19|20)\d\d[01]\d[0-3]\d|[34]\d{4})([.,]\d+)?"


def _mostly(pattern: str, cells: pd.Series) -> bool:
    return bool(cells.str.fullmatch(pattern).mean() >= 0.9)


_dates = partial(_mostly, DATE)
_times = partial(_mostly, f"{DATE}|{_TIME_AS_NUMBER}")
_clock_times = partial(_mostly, r"((1899-12-3.|1900-01-0.)[ T])?\d\d?:\d\d.*|0([.,]\d+)?")
_counts = partial(_mostly, r"-?\d{1,4}(\.0+)?")
_numbers = partial(_mostly, r"[^A-Za-z]*\d[^A-Za-z]*")
_words = partial(_mostly, r"\D+")
_flags = partial(_mostly, f"(?i){'|'.join([*YES, *NO])}")
_anything = partial(_mostly, "(?s).*")

_ID = "(id|key|no|nr|num|number|nummer|code|ref|reference|uuid|guid)"
_PERSON = (
    "(user|customer|cust|client|member|buyer|shopper|household|hshd|reviewer|account|subscriber|reader|borrower"
    "|patron|kunden)"
)
THING = "(item|line item|product|prod|article|movie|film|book|business|anime|game|track|song|recipe|goods|artikel)"
_ORDER = "(order|invoice|basket|receipt|transaction|trans|txn|purchase|sale|bill|ticket|document|bestell)"
_OF_A_LINE = "((order|invoice) lines? )?"
"""Odoo's headers are such as `Order Lines/Product`."""
_EMAIL = r"((customer|user|buyer|billing|contact) )?e mail( address| billing)?"
_NOT_A_PURCHASE_TIME = (
    r"(?!.*(ship|deliver|fulfil|birth|dob|upd|modif|cancel|refund|return|due|expir|sign|regist|join|since"
    r"|releas|publi|launch|first|last|export|customer|user|product))"
)
_OF_SOMETHING_ELSE = r"(?!.*(fulfil|ship|deliver|bill|pay|financ|card|customer|user|member|product|stock))"

_USER_IDS = [
    Clue(f"{_PERSON} unique id"),
    Clue(f"{_PERSON} id|uid"),
    Clue(f"{_PERSON} {_ID}|{_ID} {_PERSON}"),
    Clue(rf".*\b{_PERSON} id|{_PERSON} (user|pseudo|account|card) {_ID}|(full )?visitor id|(loyalty|card) {_ID}"),
    Clue(f"user|customer|client|member|household|visitor|borrower|patron|kunde|{_PERSON} user"),
    Clue(_EMAIL, last_resort=True),
    Clue("(user|customer) name|buyer|shopper|partner( id)?", last_resort=True),
]
_ITEM_IDS = [
    Clue(f"{THING} id|iid|aid|(parent )?asin|isbn|(stock|product|item) code|((line item|item|product|variant) )?sku"),
    Clue(rf"({THING}|sku|stock) {_ID}|{_ID} {THING}|.*\b({THING} id|sku)|upc|ean|gtin|barcode|isbn 1[03]"),
    Clue(f"(material|listing|(product )?(variant|variation)) {_ID}"),
]
_TITLES = Clue(rf"(.*\b)?{THING} (title|name)|name {THING}|menu item")

# A column that fits two roles takes the one that is listed first.
_WHEN = ("order_id", "timestamp", "time_of_day", "position")
_HOW_MANY = ("quantity", "returned_quantity", "cancelled_quantity")
_WHETHER_BOUGHT = ("event", "line_status", "status", "payment_status", "cancelled")

COLUMNS: dict[TableName, Columns] = {
    "interactions": Columns(
        ["user_id", "item_id"],
        [*_WHEN, *_HOW_MANY, *_WHETHER_BOUGHT, "rating", "split", "email", "price", "title"],
        {
            "user_id": _USER_IDS,
            "item_id": [
                *_ITEM_IDS,
                Clue(f"{_OF_A_LINE}{THING}"),
                replace(_TITLES, last_resort=True),
                Clue(f"{THING} desc(ription)?", last_resort=True),
                Clue("(artist|album|show|video|news|course|venue|restaurant|hotel) id", last_resort=True),
            ],
            "order_id": [
                Clue("order id"),
                Clue("name", partial(_mostly, r".*\d.*"), beside="(lineitem|order lines?) .*"),  # Shopify and Odoo
                Clue(f"(sales )?{_ORDER} {_ID}|{_ID} {_ORDER}|(order )?increment id"),
                Clue(rf".*\b{_ORDER} id|order name"),
                Clue(_ORDER, partial(_mostly, r"[^\s.]*\d{3}[^\s.]*")),
            ],
            "timestamp": [
                Clue("time stamp"),
                Clue("order date|date (order|add|added|created)|created at", beside="invoice date"),
                Clue(f"date time|ts|unix review time|event time|(ordered|purchased) at|{_ORDER} date"),
                Clue(rf"({_ORDER}|event) (time stamp|date time|time|dt|ts|created( at| date)?|placed( at)?)", _times),
                Clue("date"),
                Clue("created at|date (created|add|added)"),
                Clue(rf"{_NOT_A_PURCHASE_TIME}.*(time stamp|date time|\bts)", _times),
                Clue(rf"{_NOT_A_PURCHASE_TIME}.*(date|time|\bdat|\bdt|\bday|\bat|datum)(?!.*(gmt|utc)).*", _times),
                Clue("time"),
                Clue(f"{_NOT_A_PURCHASE_TIME}.*", _dates),
            ],
            "time_of_day": [Clue(f"(({_ORDER}|event|created) )?time( of day)?|(uhr )?zeit", _clock_times)],
            "position": [
                Clue("position", _numbers),
                Clue("(order|basket|visit|trip) (number|num|no|sequence|seq|index|rank)|sequence", _counts),
                Clue("day( no| number)?", _counts),
                Clue("week( no| number)?", _counts),
            ],
            "returned_quantity": [
                Clue("(qty|quantity) (refunded|returned)|(refunded|returned|return|refund) (qty|quantity)", _numbers)
            ],
            "cancelled_quantity": [Clue("(qty|quantity) cancell?ed|cancell?ed (qty|quantity)", _numbers)],
            "quantity": [
                Clue(f"{_OF_A_LINE}quantity"),
                Clue(
                    r"(?!.*(total|stock|cancel|ship|invoic|back|refunded|return))"
                    r"(.*\b)?(qty|quantity|menge)\b.*|units( sold)?",
                    _numbers,
                ),
                Clue("amount", partial(_mostly, r"-?\d")),
            ],
            "rating": [Clue("rating"), Clue("overall|stars"), Clue("label"), Clue(f"({THING}|user|star) rating")],
            "event": [
                Clue("event( type)?|(action|behaviou?r|interaction|feedback) type"),
                Clue("action|activity type|behaviou?r|verb", _words),
                Clue(BOUGHT, _flags),
                Clue(
                    rf"{_OF_SOMETHING_ELSE}(.*(type|kind|action|activity|behaviou?r)|event .*|interaction)", are_events
                ),
                Clue(".*", mix_views_and_purchases),
            ],
            "line_status": [Clue("(order )?(item|line item|line|return|refund) (status|state)", are_statuses)],
            "status": [
                Clue("(order|bestell) (status|state)"),
                Clue("status"),
                Clue(f"{_OF_SOMETHING_ELSE}.*(status|state)", are_statuses),
            ],
            "payment_status": [Clue("(financial|payment) (status|state)")],
            "cancelled": [
                # With a test of its values, a row that holds the word "Cancelled" is not taken for the header.
                Clue("(is )?(cancell?ed|voided|returned|refunded)( at| on| date)?|cancel(lation)? date", _anything),
                Clue("is (cancel|return|refund|void)|void|(cancel|return|refund|void)(l?ed)? flag", _flags),
            ],
            "email": [Clue(_EMAIL)],
            "price": [
                Clue(
                    f"(({THING}|unit|sales?|selling|gross) )?price( each| per unit| [a-z]{{3}})?|(einzel )?preis",
                    _numbers,
                ),
                Clue(r"(?!.*(cost|purchase|supplier)).*\b(unit price|price unit)", _numbers),
                Clue(f"amount|sales value|gross sales|(line|{THING}) (sub )?(total|amount)", _numbers),
            ],
            "title": [
                _TITLES,
                Clue("title"),
                Clue(f"({THING} )?desc(ription)?|(artikel )?bezeichnung"),
                Clue(f"{_OF_A_LINE}(item|product)", partial(_mostly, ".*[A-Za-z] .*")),
                Clue("name|product"),
            ],
        },
    ),
    "items": Columns(
        ["item_id"],
        ["title", "description", "parent_id", "available", "listing_status", "sold_out"],
        {
            "item_id": [Clue("item id"), *_ITEM_IDS, Clue("id|entity id"), Clue(THING), Clue("handle")],
            "title": [
                Clue("title"),
                Clue(f"{THING} (title|name)|name {THING}"),
                Clue("name|post title"),
                Clue("original title"),
            ],
            "description": [
                Clue("description"),
                Clue(f"({THING}|detail|long) desc(ription)?|body( html)?|post content"),
                Clue("desc|overview|summary|short description"),
            ],
            "parent_id": [
                Clue(f"parent( {THING})?( id| sku| asin)?|item group id|post parent"),
                Clue("(url )?handle"),
            ],
        },
    ),
    "users": Columns(["user_id"], [], {"user_id": [Clue("user id"), *_USER_IDS[1:4], Clue("id"), *_USER_IDS[4:]]}),
    "associations": Columns(
        ["item_id", "other_item_id"],
        ["type"],
        {
            "item_id": [_ITEM_IDS[0], Clue("item|source|from")],
            "other_item_id": [Clue(f"(other|related) ({THING}( id)?|sku|asin)"), Clue("target|to")],
            "type": [Clue("type"), Clue("association( type)?|relation|kind")],
        },
    ),
    "kg": Columns(
        ["head", "relation", "tail"],
        [],
        {
            "head": [Clue("head( id)?|subject"), Clue("source( id)?|start( id)?|node 1|from|src")],
            "relation": [
                Clue("relation( id)?|predicate"),
                Clue("property|edge( type)?|rel"),
                Clue("label"),
                Clue("type"),
            ],
            "tail": [Clue("tail( id)?|object"), Clue("target( id)?|end( id)?|node 2|to|dst")],
        },
    ),
    "entities": Columns(
        ["entity_id", "label"],
        ["aliases"],
        {
            "entity_id": [Clue("entity id"), Clue("entity|uri|iri|mid|qid"), Clue("id")],
            "label": [Clue("label"), Clue("(entity )?name"), Clue("title")],
            "aliases": [Clue("alias(es)?")],
        },
    ),
    "links": Columns(
        ["item_id", "entity_id"],
        ["kind", "field"],
        {"item_id": [_ITEM_IDS[0], Clue("item")], "entity_id": [Clue("entity id"), Clue("entity|uri|iri|mid|qid")]},
    ),
}
COLUMNS["browsing"] = replace(COLUMNS["interactions"], optional=["timestamp", "event"])


def columns_of(table: TableName, settings: DataSettings) -> Columns:
    columns = COLUMNS[table]
    chosen = {role: str(header) for role, header in settings.columns.get(table, {}).items()}
    if unknown := sorted(set(chosen) - set(columns.roles)):
        known = ", ".join(columns.roles)
        raise InputError(f"data.columns.{table} names {unknown[0]!r}, but that table has only {known}.")
    return replace(columns, table=table, chosen=chosen, ignored=settings.ignore_columns)

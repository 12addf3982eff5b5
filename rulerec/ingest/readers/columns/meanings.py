"""What the words in a shop's cells stand for: event types, order statuses, yes and no, and charges."""

import re
from collections.abc import Mapping

import pandas as pd

from rulerec.ingest.readers.columns.headers import plain, says, words
from rulerec.settings.data import Meaning

YES = ("1", "1.0", "true", "t", "yes", "y")
NO = ("0", "0.0", "false", "f", "no", "n")
NO_VALUE = ("", "-", "–", "—", "?", "na", "n/a", "#n/a", "nan", "null", "none", "\\n", "(not set)")
BOUGHT = "(is |was |has )?(purchased?|bought|ordered|converted)"
"""The header of a yes-or-no column that stands for the event."""
PAYMENT_FAILED = "(?i).*(failed|declined|error).*"
"""The statuses of a failed payment. Such an order may still be paid later."""
CHARGE_LINES = "shipping|fee|tax|coupon|discount|adjustment"
"""The types of an order's lines that are no product."""

_STATES: dict[Meaning, str] = {
    "purchase": r"(partial(ly)?|part) (paid|refund(ed)?|return(ed)?|shipped|fulfilled)|partial|paid|completed?"
    r"|process(ing|ed)|in (progress|process|transit)|on hold|holded|(un)?shipped|shipping|sent|dispatched"
    r"|(out for )?deliver(ed|y)|(un)?fulfilled|authori[sz]ed|captured|settled|invoiced|approved|accepted|confirmed"
    r"|placed|created|new|open|ok|success(ful)?|succeeded|done|finished|received|packed|picked up|collected|resolved"
    r"|(awaiting|ready for|ready to) (shipment|ship|fulfill?ment|pickup)|back order(ed)?|closed"
    r"|payment (accepted|received)|not (returned|refunded|cancell?ed)|kept|sales?( order)?|locked",
    "return": r"cancel(l?ed|lation)?|(fully )?refund(ed)?|return(ed)?|void(ed)?|failed|declined|denied|rejected"
    r"|payment (error|failed)|charge back( lost)?"
    r"|expired|reversed|(suspected )?fraud|trash(ed)?|deleted|unavailable|credit( note| memo)?",
    "other": r"pending( payment| paypal)?|payment (pending|review)|awaiting (.* )?payment|unpaid"
    r"|(checkout |auto )?draft|abandoned|incomplete|quote|quotation( sent)?|test",
}
_EVENTS: dict[Meaning, str] = {
    "purchase": r"(ecommerce |in app |product |item )?purchased?|buy|bought|order(ed|s)?|transaction|sales?|sold"
    r"|(order|checkout|purchase) (completed?|placed)|(completed?|placed?) (order|purchase|payment)|payment|paid"
    r"|conversion|invoice|line item|product|item|rat(e|ed|ing)",
    "return": r"(order |product |item )?(refund(ed)?|return(ed)?|cancel(l?ed|lation)?)( order)?|credit( note| memo)?",
    "view": r"((product|item|page|detail) ){0,2}(view(ed|s)?|click(ed|s)?|details?)|pv|browse"
    r"|(view(ed)?|click(ed)?|select) (product|item|content)( details?| page)?",
    "cart": r"((product|item) )?(add(ed)? (to )?)?(shopping )?(carts?|basket|bag)( add(ed)?)?|add|product added",
    "wish": r"((product|item) )?(add(ed)? (to )?)?(wish( list)?|favou?rites?|fav)( add(ed)?)?|like|saved? for later",
    "other": r".*\b(view|viewed|views|click|clicked|clicks|cart|carts|basket|bag|wish list|search|impression)\b.*"
    r"|remove from (cart|basket|wish list)|(product )?removed?|share|compare|scroll|(first )?visit|select .*"
    r"|(begin |start |initiate )?checkout|checkout (started|progress)|add (payment|shipping) info|session start"
    r"|play(ed)?|user engagement|log in|sign up",
}

_CHARGES = (
    "postage|carriage|shipping|delivery|freight|handling|discounts?|coupon|manual|fees?|charges?|surcharge"
    "|commission|adjust|adjustment|rounding|samples|tax|vat|tips?|gratuity|versand|versandkosten|porto|rabatt"
)
_WHOLE_CHARGES = (
    r"post|flat rate|local pickup|\w+ (postage|fees?|commission|surcharge)"
    r"|(custom|open|misc|miscellaneous) (amount|sale|item|charge)"
)
_CHARGE_AND_DETAIL = r"(shipping|postage|delivery|discount|coupon|adjustment)(:| - | (code|by|via|to) )"
_WITH_CHARGES = (
    "and|by|on|of|for|bank|card|credit|payment|paypal|cash|cod|service|packing|packaging|standard|express|next|same"
    "|day|free|flat|rate|priority|overnight|economy|ground|international|domestic|local|extra|costs?|order|sales|code"
    "|bad|debt|insurance|protection|dhl|ups|usps|fedex|dpd|royal|mail"
)


def meaning_of(value: str, role: str, given: Mapping[str, Meaning]) -> Meaning | None:
    """What a cell of the `event` column or of a status column says of its row. None if it is not known."""
    for known, meaning in given.items():
        if plain(known) == plain(value):
            return meaning
    word = words(value).removeprefix("wc ")  # WooCommerce stores its statuses as wc-completed
    patterns = _EVENTS if role == "event" else _STATES
    return next((meaning for meaning, pattern in patterns.items() if says(word, pattern)), None)


def are_events(cells: pd.Series) -> bool:
    return _holds(cells, "purchased?|buy|transaction|line.?item") or _mostly_known(cells, "event")


def mix_views_and_purchases(cells: pd.Series) -> bool:
    """Whether the cells name both views and purchases, which marks a column of events whatever its header."""
    views = _holds(cells, "pv|(page.?)?views?|clicks?")
    return views and _holds(cells, "purchased?|buy|orders?|transaction") and _mostly_known(cells, "event")


def are_statuses(cells: pd.Series) -> bool:
    return _holds(cells, "cancell?ed|refunded|returned") or _mostly_known(cells, "status")


def _holds(cells: pd.Series, pattern: str) -> bool:
    return bool(cells.str.fullmatch(pattern, case=False).any())


def _mostly_known(cells: pd.Series, role: str) -> bool:
    shares = cells.value_counts(normalize=True).head(20)
    return bool(sum(share for value, share in shares.items() if meaning_of(str(value), role, {})) > 0.5)


def is_charge(title: str) -> bool:
    """Whether the whole title names a charge or a discount: "Next Day Carriage" does, "Carriage Clock" does not."""
    text = " ".join(re.findall(r"[^\W\d_]+", re.sub(r"\(.*?\)", "", title[:100].casefold())))
    if re.fullmatch(_WHOLE_CHARGES, text) or re.match(_CHARGE_AND_DETAIL, title.casefold()):
        return True
    others = [word for word in text.split() if not re.fullmatch(_WITH_CHARGES, word)]
    return bool(others) and all(re.fullmatch(_CHARGES, word) for word in others)

"""What the words in a shop's cells stand for: event types, order statuses, yes and no, and charges."""

import re
from collections.abc import Mapping

import pandas as pd

from rulerec.ingest.readers.headers import plain, says, words
from rulerec.ingest.readers.vocabulary import VOCABULARY
from rulerec.settings.data import Meaning

YES = r"1(\.0)?|t(rue)?|y(es)?"
NO = r"0(\.0)?|f(alse)?|no?"
NO_VALUE = r"|[-–—?]|na|#?n/a|nan|null|none|\\n|\(not set\)"
PAYMENT_FAILED = "(?i).*(failed|declined|error).*"
"""The statuses of a failed payment. Such an order may still be paid later."""
CHARGE_LINES = "shipping|fee|tax|coupon|discount|adjustment"
"""The types of an order's lines that are no product."""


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


def are(cells: pd.Series, pattern: str) -> pd.Series:
    """Which cells are one of these words, in any case."""
    return cells.str.fullmatch(f"(?:{pattern})", case=False)


def meaning_of(value: str, role: str, given: Mapping[str, Meaning]) -> Meaning | None:
    """What a cell of the `event` column or of a status column says of its row. None if it is not known.

    Of the `given` meanings, the last stands.
    """
    for known, meaning in reversed(list(given.items())):
        if known == value or (plain(known) == plain(value) != ""):
            return meaning
    word = words(value).removeprefix("wc ")  # WooCommerce stores its statuses as wc-completed
    patterns = VOCABULARY["meanings"]["event" if role == "event" else "status"]
    return next((meaning for meaning, pattern in patterns.items() if says(word, pattern)), None)


def are_events(cells: pd.Series) -> bool:
    return are(cells, "purchased?|buy|transaction|line.?item").any() or _mostly_known(cells, "event")


def mix_views_and_purchases(cells: pd.Series) -> bool:
    """Whether the cells name both views and purchases, which marks a column of events whatever its header."""
    views = are(cells, "pv|(page.?)?views?|clicks?").any()
    return views and are(cells, "purchased?|buy|orders?|transaction").any() and _mostly_known(cells, "event")


def are_statuses(cells: pd.Series) -> bool:
    return are(cells, "cancell?ed|refunded|returned").any() or _mostly_known(cells, "status")


def _mostly_known(cells: pd.Series, role: str) -> bool:
    shares = cells.value_counts(normalize=True).head(20)
    return sum(share for value, share in shares.items() if meaning_of(value, role, {})) > 0.5


def is_charge(title: str) -> bool:
    """Whether the whole title names a charge or a discount: "Next Day Carriage" does, "Carriage Clock" does not."""
    text = " ".join(re.findall(r"[^\W\d_]+", re.sub(r"\(.*?\)", "", title[:100].casefold())))
    if re.fullmatch(_WHOLE_CHARGES, text) or re.match(_CHARGE_AND_DETAIL, title.casefold()):
        return True
    others = [word for word in text.split() if not re.fullmatch(_WITH_CHARGES, word)]
    return bool(others) and all(re.fullmatch(_CHARGES, word) for word in others)

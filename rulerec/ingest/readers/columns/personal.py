"""Recognises contact details, which must never reach a reason, a rule or an export."""

import pandas as pd

from rulerec.data.cells import among, stated
from rulerec.ingest.readers.headers import says

PERSONAL_SHARE = 0.3
"""If more than this share of a column's cells are contact details, the whole column is taken for them."""

_PERSON = "(customer|user|buyer|billing|shipping)"
_EMAIL = r"[^\s@]@[^\s@]+\.[a-z]{2}"
_PHONE = (
    r"(^|[^\w.+-])(\+\d[\d ()./-]{7,}\d|\(\d{2,5}\) ?\d{3,4}[ .-]?\d{3,4}|(1[ .-])?\d{3}[.-]\d{3}[.-]\d{4}"
    r"|\d{3} \d{3} \d{4}|0\d{2,4}[ /-]\d{3,4}[ -]?\d{3,4}|0\d([ .]\d\d){4}|(tel|phone)\W*\d[\d ()./-]{6,})($|[^\w-])"
)
_STREET = (
    r"\b\d+[a-z]?,? ([a-z][\w.'-]* |\d+(st|nd|rd|th) ){1,3}"
    r"(street|road|avenue|lane|boulevard|terrace|crescent|st|rd|ave|blvd|ln)\b"
    r"|^\d+[a-z]? ([a-z]{3,} ){1,2}(way|close|court|place|square|row|drive|dr)(,|\.?$)"
    r"|(stra(ss|ß)e|str\.|gasse|[a-z]weg|allee|platz|straat|laan|gatan|vej) \d"
    r"|\b\d+,? (rue|avenue|boulevard|chemin) \w|^(via|viale|calle|avenida|rua) [^\d]{3,40}\d|\bp\.? ?o\.? box \d"
)
_CONTACT_HEADER = r".*\b(e mail|contact(?! lens)|address|addr|street)\b.*|.*(email|address)\d*"
_NAME_HEADER = r"(first|last|full|given|family|middle|sur|fore|nick|customer|user|buyer|billing|shipping|vor|nach) name"
_PHONE_HEADER = r".*(phone|\btel\b|\bfax\b|mobile|telefon|whatsapp).*"


def is_contact_detail(cells: pd.Series) -> pd.Series:
    suspects = cells[cells.str.contains(r"@|\d") & (cells.str.len() > 6)].drop_duplicates()
    if len(suspects):  # the pattern takes long to compile
        suspects = suspects[suspects.str.lower().str.count(f"{_EMAIL}|{_PHONE}|{_STREET}") > 0]
    return among(cells, suspects)


def holds_contact_details(header: str, cells: pd.Series) -> bool:
    filled = stated(cells)
    if says(header, f"{_CONTACT_HEADER}|({_PERSON} )?{_NAME_HEADER}"):
        return True
    if says(header, _PHONE_HEADER) and filled.str.contains(r"(?:\d[ ()./-]*){7}").any():
        return True
    return bool(len(filled) and is_contact_detail(filled).mean() > PERSONAL_SHARE)

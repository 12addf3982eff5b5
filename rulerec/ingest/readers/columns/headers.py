"""Finds the column that plays each role, by the words of its header and by its values."""

import json
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd

from rulerec.support.errors import InputError

SAMPLED_CELLS = 5_000
UNKNOWN = "..."
"""Stands in a suggested setting for what only the user can know."""
_AMAZON_PRODUCT = r"B0\w{8}|\d{9}X|0\d{9}"
_POSITIONAL_FORMS = {
    r"\d+[./-]\d+[./-]\d.*": "timestamp",
    "(?i)purchase|buy|transaction": "event",
    r"-?(\d|10)(\.\d+)?": "rating",
    r"(9\d{8}|1\d{9}|[19]\d{11,12}|(19|20)\d{6})(\.0)?": "timestamp",
    ".*[a-z] .*": "title",
}
_WORTH_NAMING = ("order_id", "timestamp", "quantity", "status", "title")
_TRANSLATIONS = {
    "customer": "cliente clientes clienti klant klanten usuario usuarios utilisateur utente",
    "product": "producto productos produto produtos produit produits prodotto prodotti articulo articulos articolo"
    " articoli produkt produkte producten",
    "order": "pedido pedidos commande commandes ordine ordini orden bestelling bestellingen bestellung bestellungen",
    "sale": "venta ventas venda vendas vente ventes vendita vendite",
    "invoice": "factura facturas fatura facture factures fattura fatture rechnung rechnungen",
    "line": "linea lineas ligne lignes riga righe detalle detalles itens",
    "date": "fecha",
    "quantity": "cantidad quantidade quantite quantita aantal anzahl unidades",
    "price": "precio preco prix prezzo prijs preis",
    "name": "nombre nome nom naam concepto libelle titulo titre titolo titel bezeichnung",
    "description": "descripcion descricao descrizione omschrijving beschreibung",
    "code": "codigo codice cod",
    "number": "numero",
    "state": "estado",
    "status": "estatus etat stato statut situacao",
    "cancelled": "cancelado cancelada anulado anulada annullato annule annulee geannuleerd",
    "delivered": "entregado entregue consegnato livree geleverd",
    "delivery": "entrega envio livraison consegna spedizione levering lieferung",
    "birth": "nacimiento nascimento naissance nascita",
    "": "de del do da du di",
}
"""Common words of headers and statuses in Spanish, Portuguese, French, Italian, Dutch and German, less accents."""
_ENGLISH = {word: english for english, foreign in _TRANSLATIONS.items() for word in foreign.split()}


def without_type(header: str) -> str:
    """`user_id` for RecBole's `user_id:token`."""
    return re.sub(r":(token|float)(_seq)?$", "", header.strip())


@lru_cache(4096)
def words(header: str) -> str:
    """`UserID`, `userId` and `user_id:token` are all `user id`."""
    parted = re.sub(r"(?<=[a-z])(?=[A-Z\d])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", without_type(header))
    return " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", parted).casefold()))


def plain(header: str) -> str:
    return words(header).replace(" ", "")


def in_english(header_words: str) -> str:
    """`date delivery` for `fecha de entrega`."""
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", header_words))
    return " ".join(filter(None, (_ENGLISH.get(word, word) for word in bare.split()))) or header_words


@lru_cache(2**16)
def says(header: str, pattern: str) -> bool:
    """Whether the header's words are the pattern. A space in the pattern is optional, since many headers have none."""
    return any(map(_compiled(pattern).fullmatch, _spellings(header)))


@lru_cache(4096)
def _spellings(header: str) -> frozenset[str]:
    return frozenset([words(header), plain(header), in_english(words(header))])


@lru_cache(4096)
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern.replace(" ", " ?"))


def sample_of(cells: pd.Series) -> pd.Series:
    """Filled cells from all over the column."""
    filled = np.flatnonzero(cells != "")
    return cells.iloc[filled[:: 1 + len(filled) // SAMPLED_CELLS]]


@dataclass(frozen=True)
class Clue:
    header: str
    """A pattern for `says`."""
    values: Callable[[pd.Series], bool] | None = None
    """A test of the filled cells, for a header that may mean something else."""
    beside: str = ".*"
    """A pattern that some header of the table must match."""
    last_resort: bool = False
    """Whether a column found by another clue wins even if it is mostly blank, as a customer number beats an e-mail."""

    def fits(self, header: str, rows: pd.DataFrame) -> bool:
        if not says(header, self.header) or not any(says(other, self.beside) for other in rows):
            return False
        if self.values is None:
            return True
        sample = sample_of(rows[header])
        return len(sample) > 0 and self.values(sample)


@dataclass(frozen=True)
class Columns:
    """The columns that a reader looks for."""

    required: Sequence[str]
    optional: Sequence[str] = ()
    clues: Mapping[str, Sequence[Clue]] = field(default_factory=dict)
    """For each role, the surest clue first. A role with none goes by its own name."""
    table: str = ""
    """The table's name in the settings, if it has one."""
    chosen: Mapping[str, str] = field(default_factory=dict)
    """The headers, or the positions from 1, that the settings name."""
    ignored: Sequence[str] = ()
    misfits: Sequence[str] = ()
    """Headers that fit a clue, though their values do not."""

    @property
    def roles(self) -> list[str]:
        return [*self.required, *self.optional]

    def choosing(self, role: str, header: str) -> "Columns":
        return replace(self, chosen={**self.chosen, role: header})

    def fitted_to(self, headers: Sequence[str]) -> "Columns":
        """Without the chosen headers that `headers` lacks, since an update's file may use our own names instead."""
        known = {"", *map(plain, headers)}
        return replace(self, chosen={role: header for role, header in self.chosen.items() if plain(header) in known})

    def lacks_header(self, first_row: Sequence[str]) -> bool:
        """Whether the first row is data, so that the columns go by their positions."""
        if not self.table or self.count_in(first_row):
            return False
        if any(header.isdecimal() for header in self.chosen.values()):
            return list(first_row) != [str(position) for position in range(len(first_row))]  # as pandas numbers them
        is_numbered = sum(says(cell, r"(item|product) \d+") for cell in first_row) > 1
        return not is_numbered and any(re.search(r"^\W*\d|\d\d|^.\d", cell) for cell in first_row)

    def require_positions(self, rows: pd.DataFrame, source: str) -> None:
        """Refuse a table that has no header, unless the settings give its columns by position."""
        if any(header.isdecimal() for header in self.chosen.values()):
            return
        cells = ", ".join(f"{position}: {cell[:40]!r}" for position, cell in list(rows.iloc[0].items())[:20])
        setting = "\n".join(f"{role} = {position}" for role, position in self._likely_positions(rows).items())
        raise InputError(
            f"{source}: the header is missing, since the first row holds data ({cells}). Add a header, or name the "
            f"columns by position in the settings file. Check which is which:\n\n[data.columns.{self.table}]\n{setting}"
        )

    def count_in(self, cells: Sequence[str]) -> int:
        """How many roles these cells name by their words alone: the header is the row that names most."""
        short = {cell for cell in cells if len(cell) < 80}
        chosen = {plain(header) for header in self.chosen.values() if header and not header.isdecimal()}
        known = [cell for cell in short if says(cell, self._any_header)]
        named = [any(says(cell, pattern) for cell in known) for pattern in self._header_patterns]
        count = sum(named) + len(chosen & set(map(plain, short)))
        # In a table of unknown kind, a data row with "Book" could outscore the header. So the first row with any wins.
        return count if self.required else min(count, 1)

    def candidates(self, role: str, rows: pd.DataFrame) -> list[list[str]]:
        """The headers that fit each of the role's clues, the surest first, and mostly blank columns after others."""
        if role in self.chosen:
            return [[header] for header in self._chosen_header(role, list(rows))]
        groups = []
        left = [header for header in rows if header not in self.misfits]
        for clue in self._clues(role):
            shares = {header: rows[header].ne("").mean() for header in left if clue.fits(header, rows)}
            left = [header for header in left if header not in shares]
            if shares:
                fullest = max(shares.values())
                fits = [header for header, share in shares.items() if share > 0] or list(shares)[:1]
                groups.append(((not fullest > 0, clue.last_resort, fullest < 0.5), fits))
        return [fits for _, fits in sorted(groups, key=lambda group: group[0])]

    def likeliest(self, role: str, rows: pd.DataFrame) -> str | None:
        """The first of the role's candidates."""
        return next((group[0] for group in self.candidates(role, rows)), None)

    def find(self, rows: pd.DataFrame, source: str) -> dict[str, str]:
        """The header of each role that the table has."""
        found: dict[str, str] = {}
        problems = []
        guesses = {}
        for role in sorted(self.roles, key=lambda role: role not in self.chosen):
            # A name may serve as the item's id too, and an order's number as its position.
            taken = () if role in (*self.chosen, "title", "position") else found.values()
            groups = ([header for header in group if header not in taken] for group in self.candidates(role, rows))
            fits = next(filter(None, groups), [])
            if len(fits) > 1 and role in (*self.required, "timestamp", "rating"):
                problems.append(f"{' and '.join(map(repr, fits))} could each be {role}")
                guesses[role] = fits[0]
            if fits:
                found[role] = fits[0]
            elif self.chosen.get(role) or role in self.required:
                named = self.chosen.get(role)
                problems.append(f"there is no column {named!r}" if named else f"no column looks like {role}")
                guesses[role] = UNKNOWN
        if guesses.get("user_id") == UNKNOWN and "order_id" in found:
            problems.append(f"if there are no customers, give {found['order_id']!r} as both user_id and order_id")
        if problems and self.misfits:
            problems.append(f"the values of {', '.join(self.misfits)} do not fit that header")
        if problems:
            raise self._error(f"{source}: {'; '.join(problems)}", guesses, rows, found)
        return {role: found[role] for role in self.roles if role in found}

    def _likely_positions(self, rows: pd.DataFrame) -> dict[str, str]:
        """What the values show. The columns that are left are taken in the order of the required ones."""
        left = {position: cells for position in rows if len(cells := sample_of(rows[position]))}
        ids = []
        found: dict[str, str] = {}
        for form, role in _POSITIONAL_FORMS.items():
            if role == "rating":  # numbers may be ids, so those are set aside first
                ids = list(left)[: len(self.required)]
            share = 0 if role == "event" else 0.9
            fits = [at for at, cells in left.items() if at not in ids and cells.str.fullmatch(form).mean() > share]
            # Numbers beside an event may be hours or units.
            if fits and role in self.optional and role not in found and (role != "rating" or "event" not in found):
                found[role] = fits[0]
                del left[fits[0]]
        if self.table == "interactions" and ids and left[ids[0]].str.fullmatch(_AMAZON_PRODUCT).all():
            ids.reverse()
        is_known = self.table != "kg"  # a graph's columns stand in every order
        return (
            dict.fromkeys(self.required, json.dumps(UNKNOWN))
            | dict(zip(self.required, ids * is_known, strict=False))
            | found
        )

    @cached_property
    def _header_patterns(self) -> list[str]:
        """For each role, one pattern for all the headers that name it whatever their values."""
        patterns = ("|".join(clue.header for clue in self._clues(role) if not clue.values) for role in self.roles)
        return list(filter(None, patterns))

    @cached_property
    def _any_header(self) -> str:
        return "|".join(self._header_patterns)

    def _clues(self, role: str) -> Sequence[Clue]:
        return self.clues.get(role) or [Clue(words(role))]

    def _chosen_header(self, role: str, headers: list[str]) -> list[str]:
        chosen = self.chosen[role]
        if chosen in headers:
            return [chosen]
        if chosen.isdecimal():
            return headers[int(chosen) - 1 : int(chosen)]
        return [header for header in headers if chosen and plain(header) == plain(chosen)][:1]

    def _error(self, problem: str, guesses: dict[str, str], rows: pd.DataFrame, found: dict[str, str]) -> InputError:
        listed = ", ".join(repr(header[:40]) for header in list(rows)[:40])
        if not self.table:
            return InputError(f"{problem}. The columns are {listed}. Use the header {' and '.join(guesses)}.")
        # Headers that were not understood may hide a quantity or a status, without which returns count as purchases.
        unfound = [role for role in _WORTH_NAMING if role in self.optional and role not in found]
        also = f", and any {', '.join(unfound)}" if unfound and UNKNOWN in guesses.values() else ""
        setting = "\n".join(f"{role} = {json.dumps(guess, ensure_ascii=False)}" for role, guess in guesses.items())
        return InputError(
            f"{problem}. The columns are {listed}. Name the right one{also} in the settings file:"
            f"\n\n[data.columns.{self.table}]\n{setting}"
        )

"""What a customer must not read: the shop's private columns, and the names of sensitive items."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rulerec.data.assortment import Assortment
from rulerec.explain.names import holds_ids, is_category_code, split_name
from rulerec.graph.graph import Graph, Step
from rulerec.settings.method import PrivacySettings
from rulerec.support.errors import InputError

_BUSINESS = re.compile(
    r"cost(?!um)|margin|mark ?up|profit|wholesal|supplie[rd]|vendor|warehous|stock(?!ing)|inventor(y|ies)|reorder"
    r"|procure|sourc(ing|ed)|fulfil|dropship|lead time|on hand|commission|rebate|revenue|confidential"
    r"|(purchas\w+|buy\w*|bought|trade|net|min|dealer) (price|from)|(bin|shelf|storage|pick\w*) (location|code|number)"
    r"|internal(?! memory| storage)|\b(cogs|landed|gp|gm|moq|qty|depot)\b|^(bin|dc|location|distributor)$"
    r"|einkauf|lieferant|lager(ort|platz|bestand)|marge\b"
    r"|fournisseur|entrep[oô]t|proveedor|almac[eé]n|margen|fornitore|magazzino|leverancier|inkoop"
)
"""Found in the words of a header about cost, profit, suppliers, warehouses or stock."""
_PUBLIC_MEASURES = frozenset(
    """price prices rrp msrp year date decade vintage age size sizes length width height depth diameter dimensions
    weight grams volume capacity rating stars pages runtime duration abv calories memory storage ram resolution
    wattage voltage power pieces players season edition preis jahr prix precio prezzo""".split()  # noqa: SIM905
)
_QUALIFIERS = frozenset(
    """product item lineitem variant film book property ontology unit retail regular sale selling list compare at
    release released publication published model internal screen display shoe pack net average min max recommended
    range number of in g kg oz lb lbs mm cm m inch inches ml cl l gb minutes usd eur gbp
    vat tax inc incl ex excl""".split()  # noqa: SIM905
)
"""A header of numbers is public if it has one of the measures, and otherwise only these words."""
NUMBER = re.compile(r"(?i)\W*([a-z]{1,3}\W*)?\d[\d\W]*(to [\d.-]+|[a-z]{1,3}\W*)?")
"""A number, perhaps with a currency or a unit, or as a range."""
_BARE_NUMBER = re.compile(r"[\W\d]*\d[\W\d]*")
_CONDITION = re.compile(r"\(*(?:item |user )?(.+?) (?:>|<=|=) (.+)")
SAMPLED_VALUES = 200

_HEALTH = (
    r"(?i)pregnan|prenatal|antenatal|maternity|ovulation|fertility|contracept|condom(s|\b)|birth control|morning.after"
    r"|spermicid|sexual (health|well)|sex toy|vibrator|dildo|erectile|viagra|\blube\b|(personal|intimate) lubricant"
    r"|vaginal|\b(sti|std|hiv) (self.)?test|chlamydia|herpes|incontinence|ha?emorrhoid|medicat(ion|ed)|medicin[ae]"
    r"|pharmac|prescription|antibiotic|antidepress|antihistamin|laxative|painkill|pain relie|insulin\b|nicotine"
    r"|ibuprofen|paracetamol|acetaminophen|aspirin\b|levonorgestrel|\d ?(mg|mcg)\b.*\b(tablet|caplet|capsule|pill)"
    r"|\b(tablet|caplet|capsule|pill)s?\b.*\d ?(mg|mcg)\b|schwangerschaft|kondom|verhütung|arznei|medi[ck]ament"
    r"|abortion|\brape\b|sexual abuse|grossesse|pr[eé]servati[fv]|médicament|embarazo|anticoncep"
)


def why_private(column: str, values: Iterable[str], public_columns: Iterable[str]) -> str:
    """Why no sentence may quote a column with these values, or "" if one may.

    A shop may head its margin "GP %" or anything else, so a column of numbers is private unless each word of its
    header is known to be harmless.
    """
    if _is_listed(column, public_columns):
        return ""
    if _BUSINESS.search(" ".join(split_name(column))):
        return "it is about the shop's own business"
    are_numbers = [bool(NUMBER.fullmatch(value)) and not is_category_code(column, value) for value in values]
    if 2 * sum(are_numbers) > len(are_numbers) and not (_is_public_measure(column) or holds_ids(column)):
        return "its numbers are not known to be public"
    return ""


def _is_listed(column: str, columns: Iterable[str]) -> bool:
    """Whether the column is among `columns`, ignoring case and punctuation, which a relation's name does not keep."""
    return "".join(split_name(column)) in {"".join(split_name(name)) for name in columns}


def marked_items(assortment: Assortment, settings: PrivacySettings) -> np.ndarray:
    """A mask of the items that the setting `privacy.sensitive` marks."""
    marked = np.zeros(len(assortment.items), bool)
    for name, values in settings.sensitive.items():
        attribute = assortment.attribute(name)
        if attribute is None:
            choices = ", ".join(assortment.attributes)
            raise InputError(f"privacy.sensitive names {name!r}, which the items do not have. They have: {choices}.")
        for value in [values] if isinstance(values, str) else values:
            marked[assortment.having(attribute, value)] = True
    return marked


def sensitive_items(items: pd.DataFrame, attributes: pd.DataFrame, settings: PrivacySettings) -> np.ndarray:
    """A mask of the items that are marked, or whose title or attribute values are about health or sex."""
    values = attributes["value"].drop_duplicates()
    holders = attributes["item_id"][attributes["value"].isin(values[_is_about_health(values)])]
    sensitive = _is_about_health(items["title"]) | items["item_id"].isin(holders).to_numpy()
    return sensitive | marked_items(Assortment(items, attributes), settings) if settings.sensitive else sensitive


def describe_privacy(items: pd.DataFrame, attributes: pd.DataFrame, settings: PrivacySettings) -> Iterator[str]:
    """The lines in which `rulerec check` says what reasons may quote."""
    columns = {
        str(column): why_private(str(column), _sample(values.unique()), settings.public_columns)
        for column, values in attributes.groupby("attribute")["value"]
    }
    yield "may be quoted: " + ", ".join(["titles", *(column for column, why in columns.items() if not why)])
    yield from (f"never quoted: {column}, as {why}" for column, why in columns.items() if why)
    if any(columns.values()):
        yield "to allow a column, list it in the setting privacy.public_columns"
    titles = items["title"].where(items["title"] != "", items["item_id"])
    if len(sensitive := titles[sensitive_items(items, attributes, settings)]):
        yield f"sensitive items, never named in another's reason: {len(sensitive):,}, such as {sensitive.iloc[0]!r}"
    if settings.sensitive:
        marked = marked_items(Assortment(items, attributes), settings)
        yield f"marked by privacy.sensitive, and offered only to their buyers: {marked.sum():,}"


class Privacy:
    """The private relations and nodes of one graph. `sensitive` is a mask of items, as `sensitive_items` gives it."""

    def __init__(self, graph: Graph, public_columns: Iterable[str] = (), sensitive: np.ndarray | None = None) -> None:
        self.graph = graph
        self._public_columns = tuple(public_columns)
        self._sensitive = np.zeros(graph.n_items, bool) if sensitive is None else sensitive
        self._relations: dict[str, bool] = {}

    def hides_steps(self, steps: Iterable[Step]) -> bool:
        """Whether any of the steps walks a private relation."""
        return any(self._hides_relation(step.relation) for step in steps)

    def hides_formula(self, formula: str) -> bool:
        """Whether a rule that a model learned by itself, such as `genre = Drama AND cost > 5`, has a private column."""
        conditions = filter(None, map(_CONDITION.fullmatch, re.split("^formula:| AND | OR ", formula)))
        return any(why_private(found[1], [found[2]], self._public_columns) for found in conditions)

    @cached_property
    def hidden_nodes(self) -> np.ndarray:
        """A mask over the stored nodes: sensitive things, and values that must not be quoted.

        An extra last entry, False, stands for all the customers' nodes: look a node up with `take(mode="clip")`.
        """
        graph = self.graph
        hidden = np.append(_is_about_health(graph.nodes["label"]), False)
        hidden[: graph.n_items] |= self._sensitive
        for name in graph.named("attribute"):
            values = np.unique(graph.ends(Step(name))[1])
            if self._hides_relation(name):
                hidden[values] = True
            elif not (_is_public_measure(name) or holds_ids(name) or _is_listed(name, self._public_columns)):
                hidden[values] |= np.array([bool(_BARE_NUMBER.fullmatch(text)) for text in graph.labels[values]], bool)
        return hidden

    def _hides_relation(self, name: str) -> bool:
        if name not in self._relations:
            graph = self.graph
            kind = graph.relations[name].kind
            # The numbers among a knowledge graph's nodes are ids, which no sentence quotes anyway.
            nodes = np.unique(graph.ends(Step(name))[1]) if kind == "attribute" else np.zeros(0, int)
            column = name.removesuffix("_mentions") if kind == "mention" else name
            self._relations[name] = bool(why_private(column, _sample(graph.labels[nodes]), self._public_columns))
        return self._relations[name]


def _is_public_measure(column: str) -> bool:
    words = set(split_name(re.sub(r"(?i)sales.?price", "price", column)))  # though "sales volume" is private
    return bool(words & _PUBLIC_MEASURES) and words <= _PUBLIC_MEASURES | _QUALIFIERS


def _is_about_health(texts: pd.Series) -> np.ndarray:
    # Arrow's engine takes one pass over a text, however many words the pattern has.
    found = pc.match_substring_regex(pa.array(texts.astype("str").fillna(""), pa.large_string()), _HEALTH)
    return found.to_numpy(zero_copy_only=False)


def _sample(values: Iterable[str]) -> list[str]:
    """A sample taken evenly from the sorted values, so that the dataset and its graph give the same verdict."""
    ordered = sorted(values)
    return ordered[:: len(ordered) // SAMPLED_VALUES + 1]

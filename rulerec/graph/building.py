"""Joins a dataset's tables and its links into one graph."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from rulerec.data.assortment import Assortment
from rulerec.data.dataset import Dataset
from rulerec.data.events import Timeline
from rulerec.data.families import title_words
from rulerec.data.likeness import similar_titles
from rulerec.graph.associations import association_role
from rulerec.graph.graph import BOUGHT, KIND_WORD, Graph, Relation, RelationKind
from rulerec.support.errors import InputError
from rulerec.support.words import STOP_WORDS, relation_words, singular

MIRROR_OVERLAP = 0.8
"""Two relations are one, walked both ways, if this share of each is the other reversed."""
TWIN_OVERLAP = 0.5
"""`ontology_literaryGenre` and `property_genre` are twins: one name holds the other, and they share this much of the
smaller one's edges."""
ANY_TWIN_OVERLAP = 0.9
FEWEST_TWIN_EDGES = 20
"""Whatever their names, two relations are twins if they share this much of each, and this many edges."""
COMMON_SHARE = 0.9
"""A value that more than this share of the items has says nothing about them."""


COMMON_WORD_SHARE = 0.1
COMMON_WORD_COUNT = 20
"""A word says little if more than that share of the titles have it, and more than this many."""


def build_graph(
    dataset: Dataset,
    links: pd.DataFrame,
    inferred: pd.DataFrame | None = None,
    roles: Mapping[str, str] | None = None,
    twins: dict[str, str] | None = None,
) -> Graph:
    """Build the stored graph, which holds facts and associations but no edge that comes from the events.

    `inferred` has the columns of `associations` and a `score`; its types become relations named `inferred_<type>`.
    `roles` is the setting `graph.roles`. `twins` are those of a model's graph, whose rules rely on them.
    """
    roles = roles or {}
    if len(dataset.associations) and (unknown := sorted(set(roles) - set(dataset.associations["type"]))):
        types = ", ".join(sorted(dataset.associations["type"].unique()))
        raise InputError(f"graph.roles names {unknown[0]!r}, which is no type of the associations. They have: {types}.")
    graph = _Builder(dataset.items, roles, twins)
    values = dataset.item_attributes
    value_ids = values["attribute"] + "=" + values["value"]
    words = _word_edges(dataset.items)
    kinds = Assortment(dataset.items, values).kinds
    kind_words = kinds.words[(kinds.has_words & ~kinds.has_category)[kinds.words["item"]]]
    kind_words = kind_words[kind_words["word"].duplicated(keep=False)]
    # A walk back from a word is divided among its items. This factor undoes that, so that walks rank by the cosine.
    kind_words["weight"] *= kind_words.groupby("word")["weight"].transform("sum")
    words = pd.concat([words.assign(relation="title_word"), kind_words.assign(relation=KIND_WORD)], ignore_index=True)
    word_ids = "title word:" + words["word"]
    labels = pd.concat([values["value"].set_axis(value_ids), words["word"].set_axis(word_ids)])
    graph.add_nodes("value", pd.concat([value_ids, word_ids]), labels)
    graph.add_edges("attribute", values["attribute"], graph.items(values["item_id"]), graph.find("value", value_ids))

    pairs = dataset.associations
    ends = pd.concat([pairs["item_id"], pairs["other_item_id"]])
    graph.add_nodes("outside", ends[graph.find("item", ends) < 0], pd.Series(dtype=str))
    graph.add_edges("association", pairs["type"], graph.items(pairs["item_id"]), graph.items(pairs["other_item_id"]))
    if inferred is not None:
        heads = graph.items(inferred["item_id"])
        tails = graph.items(inferred["other_item_id"])
        graph.add_edges("fact", "inferred_" + inferred["type"], heads, tails, inferred["score"].to_numpy())

    triples = dataset.triples
    links = links[graph.find("item", links["item_id"]) >= 0]
    entities = pd.concat([triples["head"], triples["tail"], links["entity_id"]])
    graph.add_nodes("entity", entities, dataset.names.set_index("entity_id")["label"])
    same = links[links["kind"] == "same"]
    mentions = links[links["kind"] != "same"]
    stand_ins = pd.DataFrame({"entity": graph.find("entity", same["entity_id"]), "item": graph.items(same["item_id"])})
    heads = graph.find("entity", triples["head"])
    tails = graph.find("entity", triples["tail"])
    graph.add_edges("fact", triples["relation"], heads, tails)
    fields = (mentions["field"].fillna("") + "_mentions").str.lstrip("_")
    graph.add_edges("mention", fields, graph.items(mentions["item_id"]), graph.find("entity", mentions["entity_id"]))

    # Our own relations are named last, so that one of the user's with the same name keeps it.
    heads = words["item"].to_numpy()
    graph.add_edges("word", words["relation"], heads, graph.find("value", word_ids), words["weight"].to_numpy())
    alike = similar_titles(dataset.items["title"].to_numpy(object), kinds).tocoo()
    graph.add_edges("likeness", pd.Series("similar_title", range(alike.nnz)), alike.row, alike.col, alike.data)
    has_visits = len(dataset.browsing) > 0 and Timeline.of(dataset.browsing).ordered
    return graph.finish(stand_ins, Timeline.of(dataset.interactions), has_visits)


class _Builder:
    def __init__(self, items: pd.DataFrame, roles: Mapping[str, str], twins: dict[str, str] | None) -> None:
        self.roles = roles
        self.finds_twins = twins is None
        self.twins = twins or {}
        self.n_items = len(items)
        self.nodes: dict[str, pd.DataFrame] = {}
        self.edges: list[pd.DataFrame] = []
        self.relations: dict[str, Relation] = {}
        self._add(kind="item", ids=pd.Index(items["item_id"]), labels=items["title"].replace("", None))

    def add_nodes(self, kind: str, ids: pd.Series, labels: pd.Series) -> None:
        unique = pd.Index(ids.unique()).sort_values()
        self._add(kind, unique, labels[~labels.index.duplicated()].reindex(unique))

    def _add(self, kind: str, ids: pd.Index, labels: pd.Series) -> None:
        first = sum(map(len, self.nodes.values()))
        label = labels.astype(str).set_axis(ids).fillna(ids.to_series().astype(str))
        self.nodes[kind] = pd.DataFrame({"kind": kind, "id": ids, "label": label, "node": np.arange(len(ids)) + first})

    def find(self, kind: str, ids: pd.Series) -> np.ndarray:
        codes, unique = pd.factorize(ids)
        return self.nodes[kind]["node"].reindex(unique, fill_value=-1).to_numpy(np.int32)[codes]

    def items(self, ids: pd.Series) -> np.ndarray:
        inside = self.find("item", ids)
        return inside if (inside >= 0).all() else np.where(inside >= 0, inside, self.find("outside", ids))

    def add_edges(
        self,
        kind: RelationKind,
        names: pd.Series,
        heads: np.ndarray,
        tails: np.ndarray,
        weights: np.ndarray | float = 1.0,
    ) -> None:
        codes, unique = pd.factorize(names, sort=True)
        edges = pd.DataFrame({"relation": codes + len(self.relations), "head": heads, "tail": tails}, dtype=np.int32)
        self.edges.append(edges.assign(weight=weights))
        for name in unique:
            role = self.roles.get(name, association_role(name)) if kind == "association" else ""
            self.relations[self._free_name(name, kind)] = Relation(kind, role=role)

    def _free_name(self, name: str, prefix: str) -> str:
        name = re.sub(r"[^\w.-]+", "_", name).strip("_.-") or prefix
        while name in self.relations or name == BOUGHT:
            name = f"{prefix}_{name}"
        return name

    def finish(self, stand_ins: pd.DataFrame, timeline: Timeline, has_visits: bool) -> Graph:
        edges = pd.concat(self.edges, ignore_index=True).query("head != tail")
        for end in ("head", "tail"):
            taken = np.isin(edges[end], stand_ins["entity"])
            moved = edges[taken].merge(stand_ins, left_on=end, right_on="entity")
            edges = pd.concat([edges[~taken], moved.assign(**{end: moved["item"]})[[*edges]]], ignore_index=True)
        edges = self._without_common_values(self._merge_relations(_sorted(edges.query("head != tail"))))

        used = np.flatnonzero(np.bincount(edges["relation"]))
        edges = edges.assign(relation=np.searchsorted(used, edges["relation"]).astype(np.int32)).reset_index(drop=True)
        named = list(self.relations.items())
        relations = dict(named[number] for number in used)
        if timeline.baskets:
            relations[self._free_name("same_order", "order")] = Relation("same_order")
        if timeline.ordered:
            relations[self._free_name("next", "order")] = Relation("next")
        relations[self._free_name("same_customer", "order")] = Relation("same_customer")
        if has_visits:
            relations[self._free_name("same_visit", "browsing")] = Relation("same_visit")
        relations[BOUGHT] = Relation("purchase")
        nodes = pd.concat(self.nodes.values(), ignore_index=True).drop(columns="node").astype(str)
        return Graph(nodes, edges, relations, self.n_items, twins=self.twins)

    def _without_common_values(self, edges: pd.DataFrame) -> pd.DataFrame:
        most = COMMON_SHARE * self.n_items
        for item, value in (("head", "tail"), ("tail", "head")):
            held = edges[edges[item] < self.n_items]
            held = held[np.bincount(held[value])[held[value]] > most]  # few nodes pass, which keeps the grouping small
            edges = edges.drop(held.index[held.groupby(["relation", value])[item].transform("size") > most])
        return edges

    def _merge_relations(self, edges: pd.DataFrame) -> pd.DataFrame:
        """Fold each twin into the larger one, and each mirror into the one that reads from the item outwards."""
        names = list(self.relations)
        facts = edges[np.array([self.relations[name].kind == "fact" for name in names], bool)[edges["relation"]]]
        heads = facts["head"].to_numpy(np.int64)
        tails = facts["tail"].to_numpy(np.int64)
        repeated = facts[_among(heads << 32 | tails, tails << 32 | heads)]
        sizes = facts["relation"].value_counts()

        for pair, shared in _overlaps(repeated, ["head", "tail"]) if self.finds_twins else ():
            kept, folded = (names[relation] for relation in sorted(pair, key=lambda relation: -sizes[relation]))
            is_free = kept not in self.twins and folded not in {*self.twins, *self.twins.values()}
            if is_free and _are_twins(kept, folded, shared, *sorted(sizes[list(pair)])):
                self.twins[folded] = kept
        moves = {names.index(twin): names.index(kept) for twin, kept in self.twins.items() if {twin, kept} <= {*names}}
        edges = edges.replace({"relation": moves})

        from_items = (facts["head"] < self.n_items).groupby(facts["relation"]).sum()
        merged = set(moves)
        for pair, shared in _overlaps(repeated, ["tail", "head"]):
            if shared >= MIRROR_OVERLAP * sizes[list(pair)].max() and merged.isdisjoint(pair):
                forward, backward = sorted(pair, key=lambda relation: -from_items[relation])
                rows = edges["relation"] == backward
                turned = edges[rows].rename(columns={"head": "tail", "tail": "head"}).assign(relation=forward)
                edges = pd.concat([edges[~rows], turned], ignore_index=True)
                self.relations[names[forward]] = Relation("fact", mirrors=names[backward])
                merged.update(pair)
        return _sorted(edges) if merged else edges


def _overlaps(edges: pd.DataFrame, ends: list[str]) -> Iterable[tuple[Any, int]]:
    """For each two relations, how many edges of the first run between the `ends` of an edge of the second."""
    both = edges.merge(edges, left_on=["head", "tail"], right_on=ends).query("relation_x < relation_y")
    return both.groupby(["relation_x", "relation_y"]).size().items()


def _are_twins(first: str, second: str, shared: int, smaller: int, larger: int) -> bool:
    shorter, longer = sorted(({*relation_words(name).split()} for name in (first, second)), key=len)
    return shared >= (
        TWIN_OVERLAP * smaller if shorter <= longer else max(ANY_TWIN_OVERLAP * larger, FEWEST_TWIN_EDGES)
    )


def _sorted(edges: pd.DataFrame) -> pd.DataFrame:
    """The edges sorted and unique. Duplicates keep their largest weight."""
    relations, heads, tails = (edges[column].to_numpy(np.int64) for column in ("relation", "head", "tail"))
    sizes = [int(numbers.max(initial=0)) + 1 for numbers in (relations, heads, tails)]
    keys = np.ravel_multi_index((relations, heads, tails), sizes)
    order = np.argsort(keys)
    starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    unique = edges[["relation", "head", "tail"]].take(order[starts]).astype(np.int32).reset_index(drop=True)
    return unique.assign(weight=np.maximum.reduceat(edges["weight"].to_numpy(np.float32)[order], starts))


def _among(keys: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Marks each key that `others` has, and perhaps a few more. Sorting is far quicker than hashing millions."""
    both = np.sort(np.concatenate([keys, others]))
    return pd.Series(keys).isin(both[1:][both[1:] == both[:-1]]).to_numpy()


def _word_edges(items: pd.DataFrame) -> pd.DataFrame:
    """Each informative word of each title: `item` (its position), `word`, and a `weight` that grows with rarity."""
    words = items["title"].reset_index(drop=True).astype(object).map(_content_words, na_action="ignore")
    words = words.explode().dropna().astype(str)
    table = pd.DataFrame({"item": words.index.to_numpy(np.int32), "word": words.array}).drop_duplicates()
    counts = table.groupby("word")["word"].transform("size")
    table["weight"] = np.log1p(len(items) / counts)
    return table[(counts > 1) & (counts <= max(COMMON_WORD_SHARE * len(items), COMMON_WORD_COUNT))]


def _content_words(title: str) -> list[str]:
    return [
        singular(word) for word in title_words(title) if len(word) > 2 and word not in STOP_WORDS and _is_text(word)
    ]


def _is_text(word: str) -> bool:
    return not any(map(str.isdigit, word))

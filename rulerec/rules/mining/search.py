"""Finds the rules that join associated pairs significantly more often than sampled ones."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from rulerec.data.histories import Histories
from rulerec.graph.adjacency import Adjacency
from rulerec.graph.graph import Graph
from rulerec.rules.mining.pairs import derived_types, hiding_pairs, label_pairs, largest_associations
from rulerec.rules.mining.plain import plain_rules
from rulerec.rules.mining.prefixes import PrefixNumbers, affordable_prefixes
from rulerec.rules.mining.support import count_support
from rulerec.rules.rule import Rule
from rulerec.settings.method import MiningSettings
from rulerec.shards import map_shards, slices
from rulerec.support.errors import InputError
from rulerec.support.progress import log

PAIR_FIGURES = ["rule", "association", "hops", "support", "confidence", "lift", "chi_square"]
PAIRS_PER_SHARD = 8192
FALSE_DISCOVERY_RATE = 0.05
HOPELESS_CHI_SQUARE = 5.0
"""A rule of three hops or more with a lower chi-square is never significant, so it is dropped at once."""
MOST_EXTENDED = 3
"""How many rules of facts are also walked from what other customers bought."""


@dataclass(frozen=True)
class MinedRules:
    table: pd.DataFrame
    """`rule`, `association`, `hops`, `support`, `confidence`, `lift`, `chi_square`: a row per rule and association."""
    pairs: pd.DataFrame
    """The labelled pairs behind those figures."""

    @property
    def rules(self) -> list[Rule]:
        return [Rule.parse(text) for text in self.table["rule"].unique()]


def mine_rules(graph: Graph, train: Histories, settings: MiningSettings, seed: int, min_customers: int) -> MinedRules:
    """Mine each association type, keeping the best rules of each length and kind so that none crowds out another."""
    choices = ["all", *derived_types(graph), *graph.named("association")]
    if settings.association not in choices:
        raise InputError(f'mining.association is "{settings.association}". Choose one of: {", ".join(choices)}.')
    if not graph.named("association"):
        log.info("The data has no associations, so item pairs are derived from the training histories.")
    pairs = label_pairs(graph, train, settings, seed)
    hidden = (
        hiding_pairs(graph, train, pairs, min_customers) if settings.through_behaviour else graph.without("association")
    )
    # Titles join nearly everything a little, so longer rules over them are noise that changes with the seed.
    searched = hidden.without("likeness", "word") if settings.through_behaviour else hidden.without("likeness")
    table = count_rules(searched, pairs, settings, HOPELESS_CHI_SQUARE)
    table["evidence"] = _evidence(table)
    significant = table[_significant(table)]
    significant = significant[np.array([_is_narrow(graph, rule) for rule in significant["parsed"]], bool)]
    by_evidence = significant.sort_values(["evidence", "rule"], ascending=[False, True])
    by_facts = by_evidence["parsed"].map(lambda rule: rule.reaches_new_items(graph))
    is_counted = by_evidence["parsed"].map(lambda rule: rule.n_counted(graph))
    best = by_evidence.groupby(["association", "hops", by_facts, is_counted]).head(settings.candidates)
    if settings.through_behaviour:
        best = pd.concat([best, _always_kept(hidden, best, table, settings)]).drop_duplicates(["rule", "association"])
    return MinedRules(best[PAIR_FIGURES].reset_index(drop=True), pairs)


def rule_figures(positives: np.ndarray, negatives: np.ndarray, size: np.ndarray) -> dict[str, np.ndarray]:
    """Figures for rules that join `positives` of `size` associated pairs, and `negatives` of `size` sampled ones."""
    joined = positives + negatives
    return {
        "positives": positives,
        "negatives": negatives,
        "support": positives / size,
        "confidence": positives / np.maximum(joined, 1),
        "lift": (positives + 1) / (negatives + 1),
        "chi_square": 2 * size * (positives - negatives) ** 2 / np.maximum(joined * (2 * size - joined), 1),
    }


def count_rules(graph: Graph, pairs: pd.DataFrame, settings: MiningSettings, floor: float = 0) -> pd.DataFrame:
    """Every rule within the budget that joins two associated pairs or more, with its figures and its `parsed` form.

    Long rules with a chi-square below `floor` only count towards `tried`.
    """
    prefixes = affordable_prefixes(graph, settings.max_hops, settings.paths_per_item)
    n_prefixes = len(prefixes.steps)
    codes, associations = pd.factorize(pairs["association"], sort=True)
    rows = np.column_stack([pairs["source"], pairs["target"], 2 * codes + pairs["label"]]).astype(np.int64)
    job = graph.adjacency, prefixes.numbers, n_prefixes, 2 * len(associations)
    shards = [rows[at] for at in slices(len(rows), PAIRS_PER_SHARD)]
    counts = np.zeros((len(associations), 2, n_prefixes, n_prefixes), np.int32)
    for places, found in map_shards(_count_shard, job, shards, "Mining rules"):
        counts.reshape(-1)[places] += found

    negatives, positives = counts.transpose(1, 3, 2, 0)
    first, second, code = frequent = np.nonzero(positives >= 2)
    sizes = np.bincount(codes[pairs["label"].to_numpy()])[code]
    figures = rule_figures(positives[frequent].astype(float), negatives[frequent].astype(float), sizes)
    lengths = np.array([*map(len, prefixes.steps)])
    table = pd.DataFrame({"association": associations[code], "hops": lengths[first] + lengths[second], **figures})
    table["tried"] = table.groupby(["association", "hops"])["hops"].transform("size")
    table = table[(table["hops"] <= settings.max_hops) & ((table["hops"] <= 2) | (table["chi_square"] >= floor))]

    suffixes = [tuple(step.inverse for step in reversed(steps)) for steps in prefixes.steps]
    rules = [Rule(prefixes.steps[first[at]] + suffixes[second[at]]) for at in table.index]
    table = table.assign(rule=pd.array([*map(str, rules)], "str"), parsed=pd.Series(rules, table.index, object))
    return table.drop_duplicates(["rule", "association"])


def _count_shard(job: tuple[Adjacency, PrefixNumbers, int, int], rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The places in the flattened table of counts that are not 0, and their counts."""
    adjacency, numbers, n_prefixes, n_classes = job
    counts = count_support(adjacency, numbers, n_prefixes, rows, n_classes).ravel()
    places = np.flatnonzero(counts)
    return places, counts[places]


def _evidence(table: pd.DataFrame) -> np.ndarray:
    """A z-score for each rule. One with a detour, `r/^r`, is judged on the pairs that it joins thanks to it."""
    keys = zip((rule.steps for rule in table["parsed"]), table["association"].tolist(), strict=True)
    counts = dict(zip(keys, table[["positives", "negatives"]].to_numpy(), strict=True))
    evidence = np.sqrt(table["chi_square"].to_numpy()) * np.sign(table["lift"].to_numpy() - 1)
    for at, ((steps, association), own) in enumerate(counts.items()):
        for hop in range(len(steps) - 1):
            shorter = steps[:hop] + steps[hop + 2 :], association
            if shorter in counts and steps[hop].inverse == steps[hop + 1]:
                positives, negatives = np.maximum(own - counts[shorter], 0)
                evidence[at] = min(evidence[at], (positives - negatives) / np.sqrt(positives + negatives + 1))
    return evidence


def _significant(table: pd.DataFrame) -> pd.Series:
    """Benjamini-Hochberg within each length, so that the many long rules do not raise the bar for the short ones."""
    chance = pd.Series(special.ndtr(-table["evidence"]), table.index)
    families = [table["association"], table["hops"]]
    passes = chance <= FALSE_DISCOVERY_RATE * chance.groupby(families).rank(method="max") / table["tried"]
    return chance <= chance.where(passes).groupby(families).transform("max")


def _is_narrow(graph: Graph, rule: Rule) -> bool:
    """Whether a rule is cheap to walk. A counted hop fans out a hundredfold, so a rule may have one, in three hops."""
    return not rule.n_counted(graph) or (rule.n_counted(graph) == 1 and rule.fits_a_reason(graph))


def _always_kept(graph: Graph, best: pd.DataFrame, table: pd.DataFrame, settings: MiningSettings) -> pd.DataFrame:
    """The rules that counting pairs cannot judge: an association's own edge is hidden from its pairs, and in dense
    data some path joins nearly any two items.

    For new items, the best rules of facts are also walked on from what other customers bought.
    """
    lists = largest_associations(graph, settings.association)
    texts = [*lists, *(f"^{name}" for name in lists + graph.named("next")), *map(str, plain_rules(graph))]
    of_facts = [text for text in best["rule"][best["hops"] == 2].unique() if Rule.parse(text).is_all_facts(graph)]
    texts += [f"{name}/{text}" for name in graph.named("same_customer") for text in of_facts[:MOST_EXTENDED]]
    kept = pd.DataFrame({"rule": texts, "hops": [len(Rule.parse(text)) for text in texts]}).query(
        f"hops <= {settings.max_hops}"
    )
    return kept.merge(table, how="left").fillna({"association": ""})

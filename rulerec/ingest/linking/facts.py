"""What the graph says about one entity, worked out when first asked for."""

import re
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from rulerec.ingest.linking.words import content_of, is_model_name, key_of, split_brackets

_TYPE_RELATION = re.compile(r"(?:^|[\W_])(?:type|instance.?of|is.?a|p31|class)$", re.IGNORECASE)
MOST_NEIGHBOURS_READ = 1000


@dataclass(frozen=True)
class About:
    neighbours: frozenset[str]
    traits: frozenset[str]
    """Its stated types and the relations that it takes part in, which show its type where none is stated."""
    neighbour_keys: frozenset[str]
    """The keys of its neighbours' names. A hub has none: it would agree with anything."""
    neighbour_words: frozenset[str]
    type_words: frozenset[str]


class EntityFacts:
    def __init__(self, triples: pd.DataFrame, labels: dict[str, list[str]]) -> None:
        self._labels = labels
        ends, nodes = pd.factorize(pd.concat([triples["head"], triples["tail"]]))
        self._nodes = nodes.to_numpy(object)
        self._codes = {node: code for code, node in enumerate(self._nodes)}
        relations, relation_names = pd.factorize(triples["relation"])
        self._relation_names = [*relation_names, *(f"^{name}" for name in relation_names)]
        self._type_relations = [code for code, name in enumerate(relation_names) if _TYPE_RELATION.search(name)]
        order = np.argsort(ends)
        self._starts = np.searchsorted(ends[order], np.arange(len(nodes) + 2))
        self._others = np.roll(ends, len(triples))[order]
        self._relations = np.concatenate([relations, relations + len(relation_names)])[order]
        self.about = cache(self._about)
        self.describes_products = cache(self._describes_products)
        """Whether several models have the entity as a maker, a part or a feature."""

    def _describes_products(self, entity: str) -> bool:
        neighbours = (other for other in self.about(entity).neighbours if other in self._labels)
        return sum(is_model_name(split_brackets(self._labels[other][0])[0]) for other in neighbours) > 1

    def _about(self, entity: str) -> About:
        code = self._codes.get(entity, len(self._nodes))  # the code after the last has no edges
        edges = slice(self._starts[code], self._starts[code + 1])
        others = self._nodes[self._others[edges]].tolist()
        relations = self._relations[edges].tolist()
        types = {other for other, relation in zip(others, relations, strict=True) if relation in self._type_relations}
        names = self._names(set(others)) if len(others) <= MOST_NEIGHBOURS_READ else []
        return About(
            neighbours=frozenset(others) - types,
            traits=frozenset(types | {self._relation_names[relation] for relation in set(relations)}),
            neighbour_keys=frozenset(map(key_of, names)),
            neighbour_words=frozenset(content_of(" ".join(names))),
            type_words=frozenset(content_of(" ".join(self._names(types)))),
        )

    def _names(self, entities: set[str]) -> list[str]:
        """A node with no label may be a plain value, such as a year, so its id stands in."""
        return [split_brackets(label)[0] for entity in entities for label in self._labels.get(entity, [entity])]

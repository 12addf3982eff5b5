"""Items, attribute values, entities and users as one graph of numbered nodes and relations."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple, Self, TypeAlias, get_args

import numpy as np
import pandas as pd
from scipy import sparse

from rulerec.data.serialising import load_table, save_table
from rulerec.graph.adjacency import Adjacency

BOUGHT = "bought"
KIND_WORD = "kind_word"
"""From an item with no category to the words of its title that say what kind of thing it is."""
CountedKind = Literal["same_order", "next", "same_customer", "same_visit"]
RelationKind = Literal["attribute", "fact", "mention", "word", "likeness", "association", "purchase", CountedKind]
COUNTED_KINDS: tuple[CountedKind, ...] = get_args(CountedKind)
"""The relations that are counted from the customers' orders and visits. `evidence.py` gives them their edges."""
Moves: TypeAlias = sparse.csr_array | sparse.csc_array


class Step(NamedTuple):
    """One hop along a relation, or against it."""

    relation: str
    backward: bool = False

    def __str__(self) -> str:
        return f"^{self.relation}" if self.backward else self.relation

    @property
    def inverse(self) -> "Step":
        return Step(self.relation, not self.backward)


@dataclass(frozen=True)
class Relation:
    kind: RelationKind
    mirrors: str = ""
    """Another name in the data for this relation walked backwards."""
    role: str = ""
    """For a list of the shop's own: "substitute" or "complement", or empty if it holds both or nobody has said."""

    @property
    def is_behaviour(self) -> bool:
        """Whether it comes from what customers did, so that a new item has no such edge."""
        return self.kind in ("association", "purchase", *COUNTED_KINDS)

    @property
    def is_fact(self) -> bool:
        """Whether it says something of an item by itself, such as its brand or a word of its title."""
        return not self.is_behaviour and self.kind != "likeness"


@dataclass(frozen=True)
class Graph:
    """The catalogue's items are the first nodes. Users, once laid over the graph, follow the last stored node."""

    nodes: pd.DataFrame
    """`kind` (item, value, entity, or outside: an associated item beyond the catalogue), `id`, `label`."""
    edges: pd.DataFrame
    """`relation` (its position in `relations`), `head`, `tail`, `weight`; sorted and unique.

    A counted edge also has `back_weight`, `customers` and `lift`. Its two weights are already chances.
    """
    relations: dict[str, Relation]
    """`bought` comes last."""
    n_items: int
    bought: sparse.csr_array | None = None
    """Users by items: the edges of `bought`, which are never stored."""
    most_buyers: int | None = None
    """A walk leaves an item through at most this many of its buyers, so a bestseller costs no more than others."""
    draws_buyers: bool = True
    """Whether those buyers are drawn by lot. Models of format 3 and before took the last ones."""
    patterns: str = ""
    """The counted relation that joins values too, such as two categories."""
    twins: dict[str, str] = field(default_factory=dict)
    """Each relation of the data that says the same as another, and that other, which took its edges."""

    @cached_property
    def first_user(self) -> int:
        return len(self.nodes)

    @property
    def n_users(self) -> int:
        return 0 if self.bought is None else self.bought.shape[0]

    @property
    def n_nodes(self) -> int:
        return len(self.nodes) + self.n_users

    @cached_property
    def steps(self) -> list[Step]:
        """Step `2 * r` follows relation `r`, and step `2 * r + 1` goes against it."""
        return [Step(name, backward) for name in self.relations for backward in (False, True)]

    @cached_property
    def step_numbers(self) -> dict[Step, int]:
        return {step: number for number, step in enumerate(self.steps)}

    def named(self, kind: RelationKind) -> list[str]:
        return [name for name, relation in self.relations.items() if relation.kind == kind]

    def with_purchases(self, bought: sparse.csr_array) -> Self:
        """Lay a users by items matrix over the stored graph, as the relation `bought`."""
        return replace(self, bought=bought)

    def without(self, *kinds: RelationKind) -> Self:
        """The stored graph without the edges of some kinds."""
        kept = np.array([relation.kind not in kinds for relation in self.relations.values()])
        return replace(self, edges=self.edges[kept[self._columns[0]]].reset_index(drop=True), bought=None)

    def ends(self, step: Step) -> tuple[np.ndarray, np.ndarray]:
        """The nodes that each edge of a step leaves and enters."""
        if step.relation == BOUGHT and self.bought is not None:
            heads = np.arange(self.first_user, self.n_nodes, dtype=np.int32).repeat(np.diff(self.bought.indptr))
            tails = self.bought.indices.astype(np.int32, copy=False)
        else:
            heads, tails = (column[self.edges_of(step.relation)] for column in self._columns[1:])
        return (tails, heads) if step.backward else (heads, tails)

    def transition(self, step: Step) -> Moves:
        """Nodes by nodes: the chance of each move when an edge of `step` is drawn by its weight.

        It is stored as the edges are, by their heads, which spares sorting them.
        """
        is_counted = self.relations[step.relation].kind in COUNTED_KINDS
        edges = self.weights(step.relation, "back_weight" if is_counted and step.backward else "weight")
        moves = edges.T if step.backward else edges
        if is_counted:
            return moves
        if step == Step(BOUGHT, backward=True) and self.most_buyers:
            moves = self._through_few_buyers(self.most_buyers)
        totals = moves @ np.ones(self.n_nodes, np.float32)
        divisors = np.repeat(totals, np.diff(moves.indptr)) if moves.format == "csr" else totals.take(moves.indices)
        return type(moves)((moves.data / divisors, moves.indices, moves.indptr), moves.shape)

    def weights(self, relation: str, column: str = "weight") -> sparse.csr_array:
        """Heads by tails."""
        if relation == BOUGHT and self.bought is not None:
            weights = self.bought.data
            tails = self.bought.indices.astype(np.int32, copy=False)
            starts = np.pad(self.bought.indptr, (self.first_user, 0))
        else:
            weights = self.edges[column].to_numpy(np.float32)[self.edges_of(relation)]
            heads, tails = self.ends(Step(relation))
            starts = np.searchsorted(heads, np.arange(self.n_nodes + 1, dtype=np.int32))
        return sparse.csr_array((weights, tails, starts.astype(np.int32)), shape=(self.n_nodes, self.n_nodes))

    def joined(self, relations: Sequence[str]) -> sparse.csr_array:
        """Items by items: above 0 where an edge of any of the relations joins two items of the catalogue."""
        key = tuple(relations)
        if key not in self._joined:
            nothing = sparse.csr_array((self.n_items, self.n_items), dtype=np.float32)
            self._joined[key] = sum((self.weights(name)[: self.n_items, : self.n_items] for name in key), nothing)
        return self._joined[key]

    @cached_property
    def _joined(self) -> dict[tuple[str, ...], sparse.csr_array]:
        return {}

    @cached_property
    def buyers(self) -> sparse.csr_array:
        """Items by users. Within a row they stand in a sequence that has nothing to do with their ids."""
        assert self.bought is not None
        lots = np.arange(self.n_users, dtype=np.uint32)
        drawn = np.argsort(pd.util.hash_array(lots) if self.draws_buyers else lots).astype(np.int32)
        buyers = self.bought[drawn].T.tocsr()
        return sparse.csr_array((buyers.data, drawn[buyers.indices], buyers.indptr), buyers.shape)

    def _through_few_buyers(self, most: int) -> sparse.csr_array:
        buyers = self.buyers
        sizes = np.diff(buyers.indptr).clip(max=most)
        starts = np.append(0, sizes.cumsum()).astype(np.int32)
        kept = np.repeat(buyers.indptr[1:] - starts[1:], sizes) + np.arange(starts[-1], dtype=np.int32)
        starts = np.pad(starts, (0, self.n_nodes - self.n_items), "edge")
        entries = buyers.data[kept], buyers.indices[kept] + self.first_user, starts
        return sparse.csr_array(entries, (self.n_nodes, self.n_nodes))

    def edges_of(self, relation: str) -> slice:
        numbers = self._columns[0]
        number = np.int32(self.step_numbers.get(Step(relation), -1) // 2)
        return slice(np.searchsorted(numbers, number), np.searchsorted(numbers, number, side="right"))

    @cached_property
    def adjacency(self) -> Adjacency:
        return Adjacency.of([self.ends(Step(name)) for name in self.relations], self.n_nodes)

    @cached_property
    def labels(self) -> np.ndarray:
        return self.nodes["label"].to_numpy(object)

    @cached_property
    def ids(self) -> np.ndarray:
        return self.nodes["id"].to_numpy(object)

    @cached_property
    def kinds(self) -> np.ndarray:
        return self.nodes["kind"].to_numpy(object)

    @cached_property
    def _columns(self) -> tuple[np.ndarray, ...]:
        return tuple(np.ascontiguousarray(self.edges[name], np.int32) for name in ("relation", "head", "tail"))

    def save(self, folder: Path) -> None:
        self.nodes.to_parquet(folder / "nodes.parquet", index=False)
        save_table(self.edges, folder / "edges.parquet")
        relations = {name: asdict(relation) for name, relation in self.relations.items()}
        options = {name: getattr(self, name) for name in ("most_buyers", "draws_buyers", "patterns", "twins")}
        (folder / "graph.json").write_text(json.dumps({"relations": relations, **options}))

    @classmethod
    def load(cls, folder: Path) -> Self:
        nodes = pd.read_parquet(folder / "nodes.parquet")
        stored = json.loads((folder / "graph.json").read_text())
        return cls(
            nodes=nodes,
            edges=load_table(folder / "edges.parquet"),
            relations={name: Relation(**relation) for name, relation in stored.pop("relations").items()},
            n_items=int((nodes["kind"] == "item").sum()),
            **stored,
        )


def pair_keys(firsts: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """One number for each pair of nodes, whichever way round it is."""
    return np.minimum(firsts, seconds).astype(np.int64) << 32 | np.maximum(firsts, seconds)

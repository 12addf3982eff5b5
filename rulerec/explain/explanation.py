"""An explanation is data: a score's parts, and the paths behind them."""

import json
from dataclasses import asdict, dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from rulerec.support.escaping import for_terminal

if TYPE_CHECKING:
    import networkx

SHOWN_PARTS = 4


@dataclass(frozen=True)
class Path:
    """One chain of edges from an item that the customer has to the item explained."""

    nodes: list[str | None]
    """Ids, from an item of the user's to the item explained. None stands for other customers."""
    labels: list[str | None]
    """The same nodes by title or name."""
    kinds: list[str]
    """Each node's namespace: item, value, entity, outside (an item beyond the catalogue) or customers."""
    steps: list[str]
    probability: float
    """The chance that the rule's walk from the first item ends in the last, by this path or any other."""
    customers: int
    """How many other customers stand behind its weakest link through customers. 0 if it has no such link."""
    text: str

    def __str__(self) -> str:
        """As in `Teapot --brand--> Orvo <--brand-- Teacup`."""
        first, *others = (label or "other customers" for label in self.labels)
        arrows = (f"<--{step[1:]}--" if step.startswith("^") else f"--{step}-->" for step in self.steps)
        return " ".join([first, *map("{} {}".format, arrows, others)])


@dataclass(frozen=True)
class Contribution:
    """What one term adds to the score. `rule` is its name, and `text` a sentence about this customer and item."""

    rule: str
    value: float
    text: str
    paths: list[Path]
    """The strongest path from each of the history items that give most, unless it is private. A trend has none."""
    description: str
    """The term in general words, as in rules.csv."""
    view: str
    """What a rule starts from: orders ("all", "recent" or "last") or browsing ("viewed"). Empty without a rule."""


@dataclass(frozen=True)
class Explanation:
    """`score` is `base` plus every contribution's `value`."""

    user_id: str | None
    item_id: str
    title: str
    score: float
    base: float
    contributions: list[Contribution]
    """The largest first. Rules that add nothing are left out."""
    reason: str
    reason_path: Path | None
    """The path that `reason` spells out, if any, without any detour that comes back to a node."""

    def __repr__(self) -> str:
        """The score's largest parts, each with its strongest path."""
        lines = [f"{self.title or self.item_id}: {self.score:.3f}", f"  {self.reason}", f"  {self.base:+.3f}  base"]
        for part in self.contributions[:SHOWN_PARTS]:
            lines += [f"  {part.value:+.3f}  {part.rule}", *(f"          {path}" for path in part.paths[:1])]
        if rest := self.contributions[SHOWN_PARTS:]:
            lines.append(f"  {sum(part.value for part in rest):+.3f}  {len(rest)} more")
        return for_terminal("\n".join(lines))

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), ensure_ascii=False)

    def to_networkx(self) -> "networkx.MultiDiGraph":
        """All the paths as one graph. Nodes are `kind:id`, and edges point the way that the facts do."""
        import networkx

        graph = networkx.MultiDiGraph(score=self.score, base=self.base)
        graph.add_node(f"item:{self.item_id}", kind="item", label=self.title or self.item_id)
        paths = [(contribution, path) for contribution in self.contributions for path in contribution.paths]
        for number, (contribution, path) in enumerate(paths):
            keys = [
                f"{kind}:{number if node is None else node}" for kind, node in zip(path.kinds, path.nodes, strict=True)
            ]
            for key, kind, label in zip(keys, path.kinds, path.labels, strict=True):
                others = f"{path.customers or ''} other customers".lstrip()
                graph.add_node(key, kind=kind, label=others if label is None else label)
            for step, ends in zip(path.steps, pairwise(keys), strict=True):
                head, tail = ends[::-1] if step.startswith("^") else ends
                relation = step.removeprefix("^")
                graph.add_edge(
                    head, tail, key=f"{contribution.rule} {relation}", relation=relation, rule=contribution.rule
                )
        return graph

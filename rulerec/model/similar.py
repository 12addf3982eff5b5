import numpy as np

from rulerec.data.histories import Histories
from rulerec.model.ranking import Lists, top_k
from rulerec.model.reasons import top_clauses
from rulerec.model.scorer import Scorer
from rulerec.model.term_scores import TermScores


class Similarity:
    """Ranks items by the rules that lead to them from one item, whatever strength the rules have for users."""

    def __init__(self, scorer: Scorer) -> None:
        assert scorer.rules is not None
        terms = scorer.rules.terms
        self.heads = [
            TermScores(
                scorer.walked_graph,
                scorer.histories,
                terms,
                weights._replace(weight=weights.weight * [t.hops > 0 for t in terms]),
                scorer.log_popularity,
            )
            for weights in (scorer.rules.known, scorer.rules.new)
        ]
        self.roles, self.is_new = scorer.term_table["role"].to_numpy(), scorer.is_new

    def rank(self, item: int, k: int, allowed: np.ndarray) -> tuple[Lists, np.ndarray]:
        """The items that some rule reaches, and their reasons. A new item has only facts to start from."""
        history = Histories.of_visitors([[item]], len(allowed))
        for head in self.heads[::-1] if self.is_new[item] else self.heads:
            scores = np.zeros((1, len(allowed)), np.float32)
            head.add_to(scores, history, len(allowed))
            scores[0, item] = 0
            lists = top_k(np.where(allowed & (scores > 0), scores, -np.inf), k)
            if lists.items[0, 0] >= 0:
                best = np.where(lists.items < 0, -1, head.contributions(history, lists.items).argmax(axis=2))
                return lists, "Similar to " + top_clauses(head, self.roles[head.positions], history, lists.items, best)
        return lists, np.full(lists.items.shape, "", object)

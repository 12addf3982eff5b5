"""What will this customer buy next?"""

from dataclasses import replace

import numpy as np

from rulerec.data.histories import VISITOR
from rulerec.data.labelled import LabelledQueries
from rulerec.rules.snapshot import Snapshot
from rulerec.rules.terms import BACKBONE, POPULARITY, Term
from rulerec.rules.weights import Weights
from rulerec.tasks.task import Draw, Pool, Posed, Task

VISITOR_SHARE = 0.1
LONGEST_VISIT = 3
"""That share of the customers is asked again as visitors, who bring up to this many items."""
NO_HISTORY_WEIGHT = 0.1


class NextOrder(Task):
    name = "next_order"
    place = 0
    title = "The next order"
    stand_in = "cart"
    # A regular's usual items all lead to one another, which says less than how often each was bought.
    skips_bought = True
    prefers_telling_reasons = True
    baselines = ()

    def terms(self, pool: Pool, snapshot: Snapshot) -> list[Term]:
        return super().terms(pool, snapshot) + [Term(str(rule), view) for rule in pool.selected for view in pool.views]

    def fixed(self, snapshot: Snapshot, weights: Weights, by_kind: bool) -> Weights:
        """Someone with no history gets what sells. Too few such queries are asked to learn that from."""
        return super().fixed(snapshot, weights.without_history({BACKBONE: 0, POPULARITY: NO_HISTORY_WEIGHT}), by_kind)

    def pose(self, snapshot: Snapshot, draw: Draw) -> Posed:
        """Where repeats are offered, half of the queries leave them out, or the weights would neglect all else.

        A few customers are asked again as visitors, who bring their last few items or none.
        """
        choices = [False, True] if draw.repeats else [False]
        most = draw.most // len(choices)
        known = snapshot.histories
        queries = [LabelledQueries.of_returning(known, draw.future, repeats, most, draw.rng) for repeats in choices]
        some = queries[0].take(slice(int(VISITOR_SHARE * len(queries[0]))))
        past = some.histories.purchases
        brought = past.latest(draw.rng.integers(LONGEST_VISIT + 1, size=len(past)))
        visitors = replace(brought, users=np.full(len(past), VISITOR, np.int32))
        return Posed([*queries, replace(some, histories=visitors)], snapshot)


TASK = NextOrder()

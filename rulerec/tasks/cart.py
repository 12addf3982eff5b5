"""What else belongs in this cart?"""

from dataclasses import replace

import numpy as np

from rulerec.data.histories import VISITOR, Histories
from rulerec.data.labelled import LabelledQueries
from rulerec.rules.snapshot import Snapshot
from rulerec.rules.terms import Term
from rulerec.tasks.task import LONGEST_HISTORY, Draw, Pool, Posed, Task, baskets

LARGEST_CART = 4


class Cart(Task):
    """The query is a history or none, with the cart as its last order."""

    name = "cart"
    place = 1
    title = "Carts"
    stand_in = "next_order"
    last_order = "own.cart"

    def claims(self, histories: Histories) -> bool:
        return bool(histories.in_cart.any())

    def terms(self, pool: Pool, snapshot: Snapshot) -> list[Term]:
        """Titles are read in the cart alone, since the customer's usual kinds would outweigh an unusual cart."""
        of_cart = [
            Term(str(rule), "last") for rule in (*pool.plain, *pool.selected) if rule.fits_a_reason(snapshot.graph)
        ]
        of_titles = {*snapshot.graph.named("word"), *snapshot.graph.named("likeness")}
        of_history = [
            Term(str(rule), pool.views[0])
            for rule in pool.selected
            if len(rule) <= 2 and of_titles.isdisjoint(step.relation for step in rule.steps)
        ]
        return super().terms(pool, snapshot) + of_cart + of_history

    def pose(self, snapshot: Snapshot, draw: Draw) -> Posed:
        """Each order is cut at random into a cart and the rest. Half of the carts are asked as a visitor's."""
        known = snapshot.histories
        orders = baskets(draw.future)
        most = draw.most if draw.future.has_baskets else 0
        orders = orders.take(draw.rng.permutation(len(orders))[:most])
        cart_sizes = draw.rng.integers(1, np.minimum(np.diff(orders.starts) - 1, LARGEST_CART) + 1)
        places = np.arange(len(orders.items)) - orders.starts[orders.rows]
        in_cart = places < cart_sizes[orders.rows]  # the lines of an order are stored in random sequence
        lines = np.diff(known.starts)
        is_visitor = (draw.rng.random(len(orders)) < 0.5) | (lines[orders.users] > LONGEST_HISTORY)
        past = known.take(np.where(is_visitor, lines.argmin(), orders.users)).emptied(is_visitor)
        asked = replace(past.with_carts(orders.keep(in_cart)), users=np.where(is_visitor, VISITOR, orders.users))
        protocol = "the rest of a test order, given one to four of its items; half of them as a visitor's cart"
        return Posed([LabelledQueries.of(asked, orders.keep(~in_cart), draw.repeats)], snapshot, protocol=protocol)

    def as_queries(self, histories: Histories) -> Histories:
        purchases = histories.purchases
        return replace(purchases, in_cart=purchases.ages == 0)

    def barred(self, snapshot: Snapshot, by_kind: bool, histories: Histories, items: np.ndarray) -> np.ndarray:
        return snapshot.assortment.devices.misfits(histories.carts, items)


TASK = Cart()

"""One model's scorer and reasons for each of its tasks, each made when it is first asked for."""

from dataclasses import replace
from functools import cached_property

from rulerec.data.assortment import Assortment
from rulerec.explain.reasons import Reasons
from rulerec.graph.orders import with_orders
from rulerec.model.lists import ProductPages
from rulerec.ranking.pages import PageScoring
from rulerec.ranking.scorer import Scorer
from rulerec.rules.rule_set import PAGES, Task
from rulerec.rules.starting_terms import reading_views, starting_page


class Tasks:
    def __init__(self, next_order: Reasons, assortment: Assortment) -> None:
        self._next_order = next_order
        self._assortment = assortment
        self._made: dict[tuple[Task, bool], Reasons] = {}

    def reasons(self, task: Task, is_looking: bool = False) -> Reasons:
        """`is_looking` is for a query that says what is being viewed now."""
        if (task, is_looking) not in self._made:
            self._made[task, is_looking] = self._reading_views(self.reasons(task)) if is_looking else self._make(task)
        return self._made[task, is_looking]

    def scorer(self, task: Task) -> Scorer:
        return self.reasons(task).scorer

    @cached_property
    def pages(self) -> ProductPages:
        scorings = {page: PageScoring(self.scorer(page), self._assortment, page) for page in PAGES}
        return ProductPages(scorings, {page: self.reasons(page) for page in PAGES})

    def _make(self, task: Task) -> Reasons:
        """A cart with no weights of its own is asked as the next order. A page with none gets the starting ones."""
        scorer = self._next_order.scorer
        sentences = self._next_order.sentences
        rules = scorer.other_tasks.get(task)
        if task == "complement" or task == "alternative":
            scorer = self._with_graph
            rules = starting_page(scorer.walked_graph, task, scorer.histories.popularity) if rules is None else rules
            kinds = self._assortment.kinds if task == "alternative" and rules.by_kind else None
            return Reasons(scorer.with_rules(rules), sentences.for_page(kinds))
        return self._next_order if rules is None else Reasons(scorer.with_rules(rules), sentences)

    def _reading_views(self, reasons: Reasons) -> Reasons:
        """With rules that start from what is viewed, if training has left none."""
        scorer = self._with_graph if reasons.scorer.rules is None else reasons.scorer
        alternatives = self.scorer("alternative").rules
        assert alternatives is not None
        rules = reading_views(scorer.rules, alternatives)
        return reasons if rules is scorer.rules else Reasons(replace(scorer, rules=rules), reasons.sentences)

    @cached_property
    def _with_graph(self) -> Scorer:
        """A model without mined rules stores no graph, so its pages walk one that is built from its data."""
        scorer = self._next_order.scorer
        if scorer.graph is not None:
            return scorer
        sentences = self._next_order.sentences
        graph = with_orders(sentences.wording.graph, scorer.histories.widely_bought(sentences.min_customers))
        return replace(scorer, graph=graph, min_customers=sentences.min_customers)

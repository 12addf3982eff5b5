"""Turns a catalogue into questions: which items is this one associated with, going by its text?

The subject is the item's text. The documents are the texts of the items most like it, each opened by a word that names
the item, and those items' known associations as lists of such names. The item's own associations are never among the
documents, so that training sees every item as new.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from rulerec.data.dataset import Dataset
from rulerec.data.kinds import unit_rows
from rulerec.logic.dilr.answers import Answer, Step
from rulerec.logic.dilr.batches import tokenise
from rulerec.logic.dilr.questions import Question
from rulerec.support.errors import InputError
from rulerec.support.matrices import top_k

WORDS_PER_ITEM = 32
NEIGHBOURS = 8
ASSOCIATES = 30
"""The most candidates drawn from the neighbours' associations. With its head, a list must fit in one passage."""


class CatalogueQuestions:
    def __init__(self, dataset: Dataset) -> None:
        self.ids: list[str] = dataset.items["item_id"].tolist()
        self.titles: list[str] = dataset.items["title"].tolist()
        self.words = [_opening(text) for text in dataset.items["title"] + " " + dataset.items["description"]]
        if not any(self.words):
            raise InputError("No item has text to infer associations from. Give `items` a `title` or a `description`.")
        self.items_with = Counter(word for words in self.words for word in set(words))
        self.tfidf = _tfidf(self.words)
        self.tfidf_by_word = self.tfidf.T.tocsr()

        rows = {item: row for row, item in enumerate(self.ids)}
        self.known: dict[str, dict[int, set[int]]] = defaultdict(lambda: defaultdict(set))
        for item, other, kind in dataset.associations[["item_id", "other_item_id", "type"]].itertuples(index=False):
            if item in rows and other in rows and item != other and self.words[rows[item]]:
                self.known[kind][rows[item]].add(rows[other])
        if not self.known:
            raise InputError(
                "There is no association to learn from. Give the dataset an `associations` table "
                "(`item_id`, `other_item_id`, `type`) that joins some items with text to other items of the catalogue."
            )
        self.associated = {kind: np.array(sorted(lists)) for kind, lists in sorted(self.known.items())}
        """By type, the items that have text and associations."""

    def question(self, item: int, kind: str) -> Question | None:
        """None if the item shares no word with any other."""
        likeness = (self.tfidf[[item]] @ self.tfidf_by_word).toarray()[0]
        likeness[item] = 0
        known = self.known[kind]
        alike = _nearest(likeness, np.arange(len(likeness)))
        guides = _nearest(likeness, self.associated[kind])
        votes: dict[int, float] = defaultdict(float)
        for guide in guides:
            for other in known[guide] - {item}:
                votes[other] += likeness[guide]
        associates = sorted(votes, key=lambda other: (-votes[other], other))[:ASSOCIATES]
        described = sorted({*alike, *guides})
        candidates = sorted({*described, *associates})
        if not candidates:
            return None
        documents = [" ".join([*_names([other]), *self.words[other]]) for other in described]
        documents += [
            " ".join([*_names([guide]), ":", *_names([other for other in associates if other in known[guide]])])
            for guide in guides
        ]
        answers = _names([other for other in candidates if other in known.get(item, ())])
        return Question(self.ids[item], kind, " ".join(self.words[item]), _names(candidates), tuple(documents), answers)

    def item_id(self, name: str) -> str:
        return self.ids[int(name[1:])]

    def evidence(self, question: Question, answer: Answer) -> str:
        """The answer's path, with titles and ids in place of the names."""
        head, *words = answer.steps[0].passage.split()
        shared = sorted({*words} & {*question.subject.split()}, key=lambda word: (self.items_with[word], word))
        first = f"shares {_quoted(shared[:3])} with {self._label(head)}"
        return "; ".join([first, *(self._retell(step, question.relation) for step in answer.steps[1:])])

    def _retell(self, step: Step, kind: str) -> str:
        head, *rest = step.passage.split()
        ends = [word for word in dict.fromkeys([step.source, step.target]) if word not in (head, ":")]
        if ":" in rest:
            return f"{self._label(head)} has {kind} {' and '.join(map(self._label, ends)) or 'associations'}"
        if step.source == head:
            return f"the text of {self._label(head)}"
        return f"that text shares {_quoted([step.source])} with {self._label(head)}"

    def _label(self, name: str) -> str:
        title = self.titles[int(name[1:])]
        return f"{title} ({self.item_id(name)})" if title else self.item_id(name)


def _names(items: Sequence[int]) -> tuple[str, ...]:
    return tuple(f"_{item}" for item in items)


def _quoted(words: list[str]) -> str:
    return ", ".join(f'"{word}"' for word in words)


def _opening(text: str) -> list[str]:
    """The first words. None has an underscore or is punctuation, so no text can pass for a name or a list."""
    return [word for word in tokenise(text.replace("_", " ")) if word.isalnum()][:WORDS_PER_ITEM]


def _nearest(likeness: np.ndarray, among: np.ndarray) -> list[int]:
    """The items most alike, of those that share a word. Of equals, the first."""
    (places,) = top_k(np.where(likeness > 0, likeness, -np.inf)[None, among], NEIGHBOURS).items
    return among[places[places >= 0]].tolist()


def _tfidf(texts: list[list[str]]) -> sparse.csr_array:
    columns: dict[str, int] = {}
    cells = [(row, columns.setdefault(word, len(columns))) for row, words in enumerate(texts) for word in words]
    rows, words = np.array(cells).T
    counts = sparse.csr_array((np.ones(len(cells)), (rows, words)), shape=(len(texts), len(columns)))
    return unit_rows(counts * np.log((len(texts) + 1) / (counts > 0).sum(0)))

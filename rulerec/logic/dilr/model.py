"""The reader and the reasoner, trained together."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from rulerec.backbones.loop import seeded
from rulerec.logic.dilr.answers import Answer, Clause, Step
from rulerec.logic.dilr.batches import Batch, Numbered
from rulerec.logic.dilr.questions import Question
from rulerec.logic.dilr.reader import TINY, Paths, Reader
from rulerec.logic.dilr.reasoner import Reasoner, fuzzy_or
from rulerec.logic.dilr.words import Words
from rulerec.settings.dilr import DilrSettings
from rulerec.support.errors import InputError
from rulerec.support.progress import track

BATCH = 16


class Dilr(nn.Module):
    """Answers questions that take several documents, by clauses it has induced. Make one with `Dilr.fit`."""

    def __init__(self, questions: Sequence[Numbered], settings: DilrSettings) -> None:
        super().__init__()
        self.relations = sorted({numbered.question.relation for numbered in questions})
        self.words = Words(questions, settings.width, settings.encoder)
        self.reader = Reader(settings.width, settings.hops, settings.beam)
        self.reasoner = Reasoner(settings.width, settings.hops, len(self.relations))

    @classmethod
    def fit(cls, questions: Sequence[Question], settings: DilrSettings, seed: int = 0) -> Self:
        for question in questions:
            if question.answers is None:
                raise InputError(f"Question {question.id!r} has no `answer`. Train only on questions that have one.")
        if not any(question.answers for question in questions):
            raise InputError("There is nothing to learn from: give at least one question with a right candidate.")
        numbered = [Numbered.of(question) for question in questions]
        with seeded(seed):
            model = cls(numbered, settings)
        optimiser = torch.optim.Adam(model.parameters(), settings.learning_rate)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, settings.steps)
        stream = _shuffled_forever(numbered, seed)
        for _ in track(range(settings.steps), "Learning from text"):
            optimiser.zero_grad()
            model._loss(list(islice(stream, BATCH))).backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1)
            optimiser.step()
            schedule.step()
        return model

    def answer(self, questions: Iterable[Question]) -> list[list[Answer]]:
        """For each question, all its candidates, best first."""
        answers = []
        numbered = map(Numbered.of, questions)
        while some := list(islice(numbered, BATCH)):
            answers += self._answer(some)
        return answers

    def _read(self, batch: Batch) -> list[Paths]:
        vectors, rarity = self.words(batch.words)
        return self.reader(batch, nn.functional.embedding(batch.vocabulary, vectors), rarity[batch.vocabulary])

    def _relation_numbers(self, questions: list[Numbered]) -> Tensor:
        for question in (numbered.question for numbered in questions):
            if question.relation not in self.relations:
                raise InputError(
                    f"Question {question.id!r} asks for {question.relation!r}, which no training question did. "
                    f"Train with that relation, or ask for one of: {', '.join(self.relations)}."
                )
        return torch.tensor([self.relations.index(numbered.question.relation) for numbered in questions])

    def _loss(self, questions: list[Numbered]) -> Tensor:
        batch = Batch.of(questions)
        clauses, _ = self.reasoner(self._read(batch), self._relation_numbers(questions))
        scores = fuzzy_or(clauses.flatten(2))
        likelihoods = torch.where(batch.labels > 0, scores, 1 - scores)[batch.labels != 0]
        return -(likelihoods + TINY).log().mean()

    @torch.no_grad()
    def _answer(self, questions: list[Numbered]) -> list[list[Answer]]:
        found = self._read(Batch.of(questions))
        relations = self._relation_numbers(questions)
        clauses, proofs = self.reasoner(found, relations)
        scores = fuzzy_or(clauses.flatten(2)).tolist()
        truths = clauses.numpy()
        best_paths = [proof.argmax(-1).numpy() for proof in proofs]
        trails = [_Trails(paths, self.reasoner) for paths in found]
        bodies = [body[relations].numpy() for body in self.reasoner.bodies()]

        def explain(row: int, column: int) -> Answer:
            numbered = questions[row]
            score = scores[row][column]
            if score == 0:
                return Answer(numbered.candidates[column], 0.0)
            length, clause = np.unravel_index(truths[row, column].argmax(), truths.shape[2:])
            path = best_paths[length][row, column, clause]
            steps = trails[length].steps(numbered, row, path, column)
            winner = Clause(numbered.question.relation, _atoms(bodies[length][row, :, clause]))
            return Answer(numbered.candidates[column], score, winner, steps)

        return [
            sorted((explain(row, column) for column in range(len(numbered.candidates))), key=lambda a: -a.score)
            for row, numbered in enumerate(questions)
        ]


class _Trails:
    """The paths of one length, to be read back as text."""

    def __init__(self, paths: Paths, reasoner: Reasoner) -> None:
        shape = *paths.gate.shape, -1
        self.passages = np.stack([hop.passage for hop in paths.hops], -1)
        self.sources = np.stack([hop.source_word for hop in paths.hops], -1)
        self.ends = paths.end_word.numpy()
        self.truths = np.stack([reasoner.log_truths(hop).exp().expand(shape) for hop in paths.hops], -2)

    def steps(self, question: Numbered, row: int, path: int, candidate: int) -> tuple[Step, ...]:
        words = [question.words[word] for word in (*self.sources[row, path], self.ends[row, path, candidate])]
        truths = self.truths[row, path, candidate].tolist()
        return tuple(
            Step(question.passages[passage], words[hop], words[hop + 1], tuple(truths[hop]))
            for hop, passage in enumerate(self.passages[row, path])
        )


def _atoms(body: np.ndarray) -> tuple[dict[int, float], ...]:
    return tuple({predicate: weight for predicate, weight in enumerate(atom) if weight} for atom in body.tolist())


def _shuffled_forever(questions: list[Numbered], seed: int) -> Iterator[Numbered]:
    rng = np.random.default_rng(seed)
    while True:
        yield from (questions[place] for place in rng.permutation(len(questions)))

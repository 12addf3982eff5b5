import random
from dataclasses import replace

import pytest
import torch

from rulerec.logic.dilr import Clause, Dilr, Question, strongest_examples
from rulerec.settings.dilr import DilrSettings
from rulerec.support.errors import InputError
from tests.logic.dilr.stories import RULES, accuracy, facts_of, make_questions, overlap_accuracy

NEW = make_questions(2, 100, seed=1)


@pytest.fixture(scope="module")
def model():
    return Dilr.fit(make_questions(2, 800, seed=0), DilrSettings(steps=150))


def scores(answers):
    return {answer.candidate: answer.score for answer in answers}


@pytest.mark.parametrize("hops", [1, 2, 3])
def test_a_story_has_one_answer_and_word_overlap_does_not_find_it(hops):
    questions = make_questions(hops, 300, seed=0)
    for question in questions:
        facts = [fact for document in question.supports for fact in facts_of(document)]
        reached = {question.subject}
        for verb in RULES[hops][question.relation]:
            reached = {b for a, said, b in facts if a in reached and said == verb}
        assert reached == set(question.answers)
    assert overlap_accuracy(questions) < 0.3


def test_two_hops_are_learned_and_one_is_not_enough(model):
    assert accuracy(model, NEW) >= 0.9
    assert accuracy(Dilr.fit(make_questions(2, 300, seed=0), DilrSettings(hops=1, steps=50)), NEW) < 0.4


def test_the_same_documents_give_each_relation_its_own_answer():
    model = Dilr.fit(make_questions(1, 400, seed=0), DilrSettings(hops=1, steps=80))
    asked = Question("x", "q1", "Ann", ("Bob", "Cy"), ("Ann teaches Bob.", "Cy works for Ann."))
    assert [answers[0].candidate for answers in model.answer([asked, replace(asked, relation="q2")])] == ["Bob", "Cy"]


def test_the_steps_of_a_right_answer_are_the_planted_chain(model):
    right = [(q, best) for q, (best, *_) in zip(NEW, model.answer(NEW), strict=True) if best.candidate in q.answers]
    assert right
    for question, best in right:
        read = [(step.source.title(), step.target.title()) for step in best.steps]
        facts = [facts_of(step.passage)[0] for step in best.steps]
        assert [verb for _, verb, _ in facts] == RULES[2][question.relation]
        assert read == [(a, b) for a, _, b in facts]
        assert (read[0][0], read[-1][1]) == (question.subject, best.candidate)
        assert [sum(atom.values()) for atom in best.clause.atoms] == pytest.approx([1, 1], abs=1e-5)


def test_a_clauses_predicate_is_shown_by_examples_of_its_relation(model):
    answers = model.answer(NEW)
    examples = strongest_examples(answers)
    clause = next(best.clause for best, *_ in answers if best.clause.relation == "q3")
    for atom, verb in zip(clause.atoms, RULES[2]["q3"], strict=True):
        assert [facts_of(step.passage)[0][1] for step in examples[max(atom, key=atom.get)]] == [verb] * 3


def test_a_clause_prints_its_predicates_by_number():
    assert str(Clause("r", ({3: 1.0}, {0: 0.25, 7: 0.75}))) == "r(X, Y) <- p3(X, Z1) & [p0^0.25 p7^0.75](Z1, Y)"


def test_reordering_candidates_and_documents_changes_nothing(model):
    rng = random.Random(0)

    def shuffled(texts):
        return tuple(rng.sample(texts, len(texts)))

    reordered = [replace(q, candidates=shuffled(q.candidates), supports=shuffled(q.supports)) for q in NEW]
    assert model.answer(reordered) == model.answer(NEW)


def test_a_score_depends_neither_on_the_label_nor_on_other_questions(model):
    long = replace(NEW[1], subject="a b c", candidates=tuple("abcdefgh"), supports=("a b " * 90, *NEW[2].supports) * 2)
    [alone], [beside, _] = model.answer([NEW[0]]), model.answer([replace(NEW[0], answers=None), long])
    assert scores(beside) == pytest.approx(scores(alone), abs=1e-5)


@pytest.mark.parametrize("change", [{"supports": ()}, {"supports": ("", " ")}, {"subject": "Nobody"}, {"subject": ""}])
def test_with_no_path_every_score_is_zero(model, change):
    [answers] = model.answer([replace(NEW[0], **change)])
    assert [(answer.score, answer.clause, answer.steps) for answer in answers] == [(0, None, ())] * 5


def test_the_seed_alone_decides_the_model():
    def run(seed):
        return Dilr.fit(NEW, DilrSettings(hops=3, steps=2), seed).answer(NEW[:3])

    state = torch.get_rng_state()
    assert run(1) == run(1) != run(2)
    assert torch.equal(torch.get_rng_state(), state)


def test_questions_that_cannot_be_used_are_refused(model):
    with pytest.raises(InputError, match=r"'spouse'.*q3, q4"):
        model.answer([replace(NEW[0], relation="spouse")])
    with pytest.raises(InputError, match="'2-1-1' has no `answer`"):
        Dilr.fit([NEW[0], replace(NEW[1], answers=None)], DilrSettings())
    with pytest.raises(InputError, match="nothing to learn"):
        Dilr.fit([], DilrSettings())

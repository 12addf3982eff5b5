import json

import pytest

from rulerec.logic.dilr import Question, read_wikihop
from rulerec.logic.dilr.batches import cut, tokenise
from rulerec.support.errors import InputError

RECORD = {
    "id": "WH_0",
    "query": "place_of_birth zoë lind",
    "candidates": ["oslo", "1984"],
    "supports": ["Zoë Lind was born in Oslo."],
    "answer": "oslo",
    "annotations": [],
}
QUESTION = Question("WH_0", "place_of_birth", "zoë lind", ("oslo", "1984"), ("Zoë Lind was born in Oslo.",), ("oslo",))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("change", [{}, {"candidates": [" oslo", 1984], "query": " place_of_birth  zoë lind "}])
def test_a_file_as_saved_or_typed(tmp_path, encoding, change):
    (tmp_path / "q.json").write_text(json.dumps([RECORD | change], ensure_ascii=False), encoding)
    assert read_wikihop(tmp_path / "q.json") == [QUESTION]


def test_a_query_may_have_no_subject(tmp_path):
    (tmp_path / "q.json").write_text(json.dumps([RECORD | {"query": "country "}]))
    question = read_wikihop(tmp_path / "q.json")[0]
    assert (question.relation, question.subject) == ("country", "")


def test_the_answer_is_optional(tmp_path):
    (tmp_path / "q.json").write_text(json.dumps([{key: RECORD[key] for key in RECORD.keys() - {"answer"}}]))
    assert read_wikihop(tmp_path / "q.json")[0].answers is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is not JSON"),
        ("[]", "no list of questions"),
        (json.dumps(RECORD), "no list of questions"),
        (json.dumps([RECORD, 3]), "question 2: not an object"),
        (json.dumps([RECORD | {"supports": "one"}]), "question 1: `supports`"),
        (json.dumps([RECORD | {"candidates": []}]), "question 1: `candidates`"),
        (json.dumps([RECORD | {"query": " "}]), "the query is empty"),
        (json.dumps([RECORD | {"answer": "bergen"}]), "'bergen' is not in `candidates`"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, text, message):
    (tmp_path / "q.json").write_text(text)
    with pytest.raises(InputError, match=f"q.json.*{message}"):
        read_wikihop(tmp_path / "q.json")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.json"):
        read_wikihop(tmp_path / "absent.json")


def test_a_long_document_is_cut_without_loss():
    document = " ".join(f"Word{number}," for number in range(60))
    assert [len(tokenise(passage)) for passage in cut(document)] == [50, 50, 20]
    assert " ".join(cut(document)) == document

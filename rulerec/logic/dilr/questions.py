"""Questions over documents, and WikiHop's file format."""

import json
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from rulerec.support.errors import InputError


@dataclass(frozen=True)
class Question:
    """Which of the `candidates` stand in `relation` to `subject`, going by the documents in `supports`?"""

    id: str
    relation: str
    subject: str
    candidates: tuple[str, ...]
    supports: tuple[str, ...]
    answers: tuple[str, ...] | None = None
    """The right candidates, if known. Only training reads them."""


class _Record(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    id: str
    query: str
    candidates: list[str] = Field(min_length=1)
    supports: list[str]
    answer: str | None = None


def read_wikihop(path: str | Path) -> list[Question]:
    """Read a JSON list of objects with `id`, `query`, `candidates`, `supports` and, for training, `answer`."""
    try:
        records = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Give the path of a JSON file of questions.") from error
    except ValueError as error:
        raise InputError(f"{path} is not JSON: {error}. Save it as one JSON list of questions, in UTF-8.") from error
    if not isinstance(records, list) or not records:
        raise InputError(f"{path} holds no list of questions. Write it as [{{...}}, {{...}}], an object a question.")
    return [_question(record, f"{path}, question {number}") for number, record in enumerate(records, 1)]


def _question(fields: object, where: str) -> Question:
    try:
        record = _Record.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        problem = f"`{first['loc'][0]}`: {first['msg']}" if first["loc"] else "not an object"
        raise InputError(
            f"{where}: {problem}. A question has the texts `id` and `query`, "
            "and the lists of texts `candidates` and `supports`."
        ) from error
    if not record.query:
        raise InputError(f"{where}: the query is empty. Write a relation, a space, a subject.")
    relation, *subject = record.query.split(maxsplit=1)  # a few of WikiHop's own queries have no subject
    if record.answer and record.answer not in record.candidates:
        raise InputError(f"{where}: the answer {record.answer!r} is not in `candidates`. Spell it the same in both.")
    answers = (record.answer,) if record.answer else None
    return Question(record.id, relation, "".join(subject), tuple(record.candidates), tuple(record.supports), answers)

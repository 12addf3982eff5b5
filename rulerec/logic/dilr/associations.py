"""Associations for the items that have none, inferred from their text."""

from pathlib import Path

import numpy as np
import pandas as pd

from rulerec.data.dataset import Dataset
from rulerec.logic.dilr.catalogue import CatalogueQuestions
from rulerec.logic.dilr.model import BATCH, Dilr
from rulerec.logic.dilr.questions import Question
from rulerec.settings.dilr import DilrSettings
from rulerec.support.errors import InputError
from rulerec.support.files import write_csv
from rulerec.support.progress import log, track

COLUMNS = {"item_id": "str", "other_item_id": "str", "type": "str", "score": "float64", "evidence": "str"}


def infer_associations(dataset: Dataset, settings: DilrSettings, seed: int) -> pd.DataFrame:
    """`item_id`, `other_item_id`, `type`, `score`, `evidence` for the items at neither end of any association.

    Learns from the items' text and the known associations alone; interactions are never read.
    """
    catalogue = CatalogueQuestions(dataset)
    associated = {*dataset.associations["item_id"], *dataset.associations["other_item_id"]}
    lonely = [item for item, item_id in enumerate(catalogue.ids) if item_id not in associated]
    rows = []
    if lonely:
        model = Dilr.fit(_training_questions(catalogue, settings.steps * BATCH, seed), settings, seed)
        for start in track(range(0, len(lonely), BATCH), "Inferring associations"):
            rows += _infer(model, catalogue, lonely[start : start + BATCH], settings)
    table = pd.DataFrame(rows, columns=list(COLUMNS)).astype(COLUMNS)
    log.info("Inferred associations for %d of the %d items that have none", table["item_id"].nunique(), len(lonely))
    return table


def write_inferred(table: pd.DataFrame, path: Path) -> None:
    """Write the result of `infer_associations` as a CSV file that is safe to open in a spreadsheet."""
    write_csv(table, path, float_format="%.4g")


def _training_questions(catalogue: CatalogueQuestions, most: int, seed: int) -> list[Question]:
    """About as many as training has steps for, shared equally between the types."""
    rng = np.random.default_rng(seed)
    questions = [
        question
        for kind, items in catalogue.associated.items()
        for item in rng.permutation(items)[: most // len(catalogue.associated) + 1]
        if (question := catalogue.question(item, kind))
    ]
    taught = {question.relation for question in questions if question.answers}
    if not taught:
        raise InputError(
            "No known association can be reached from its item's text, so there is nothing to learn from. "
            "Give `items` fuller titles or descriptions, or give more `associations`."
        )
    for kind in sorted(catalogue.associated.keys() - taught):
        log.warning("No %r association can be reached from its item's text, so none is inferred", kind)
    return [question for question in questions if question.relation in taught]


def _infer(model: Dilr, catalogue: CatalogueQuestions, items: list[int], settings: DilrSettings) -> list[tuple]:
    questions = [question for item in items for kind in model.relations if (question := catalogue.question(item, kind))]
    return [
        (asked.id, catalogue.item_id(answer.candidate), asked.relation, answer.score, catalogue.evidence(asked, answer))
        for asked, answers in zip(questions, model.answer(questions), strict=True)
        for answer in answers[: settings.per_item]
        if answer.score > settings.min_score
    ]

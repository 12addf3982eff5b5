"""Checks the links that came with the dataset."""

import pandas as pd
from rapidfuzz import fuzz

from rulerec.data.dataset import Dataset
from rulerec.ingest.linking.names import readable
from rulerec.ingest.linking.table import MENTIONS, SAME, ItemLink
from rulerec.ingest.linking.words import key_of, numbers_in, split_brackets
from rulerec.support.errors import InputError
from rulerec.support.progress import log
from rulerec.support.words import words_of

MOST_DISAGREEING = 0.25
EXAMPLES = 5


def audited_links(dataset: Dataset, trusted: bool) -> list[ItemLink]:
    """The dataset's own links. Unless `trusted`, too many titles that are unlike their entities' names are an error."""
    links = _with_one_identity(dataset.links)
    titles = dict(zip(dataset.items["item_id"], dataset.items["title"], strict=True))
    labels: dict[str, list[str]] = {}
    names = dataset.names[dataset.names["entity_id"].isin(links["entity_id"])]
    for entity, label in zip(names["entity_id"], names["label"], strict=True):
        if label != entity:
            labels.setdefault(entity, []).append(readable(label))

    checked = []
    compared = 0
    disagreeing = []
    for item, entity, kind, field in links[["item_id", "entity_id", "kind", "field"]].to_numpy().tolist():
        title = titles.get(item, "")
        evidence = "given"
        if not trusted and kind == SAME and title not in ("", item) and entity in labels:
            compared += 1
            if any(_agree(title, label) for label in labels[entity]):
                evidence = f"given, and the title agrees with “{labels[entity][0]}”"
            else:
                evidence = f"given, but the title is unlike “{labels[entity][0]}”"
                disagreeing.append(f"item {item} {title!r} is linked to {entity} {labels[entity][0]!r}")
        checked.append(ItemLink(item, entity, kind, field, "", 1.0, evidence))
    _report(disagreeing, compared)
    return checked


def _with_one_identity(links: pd.DataFrame) -> pd.DataFrame:
    """An item cannot be two entities, so such links become mentions."""
    same = links[links["kind"] == SAME].drop_duplicates(["item_id", "entity_id"])
    several = same["item_id"].duplicated(keep=False)
    if several.any():
        items = same.loc[several, "item_id"].unique()
        log.warning("%s items, such as %r, are linked to several entities: read as mentions", len(items), items[0])
    return pd.concat([links[links["kind"] != SAME], same[~several], same[several].assign(kind=MENTIONS)])


def _agree(title: str, label: str) -> bool:
    """Lenient, since sources word a title differently, but "Galaxy S4" is not "Galaxy S3"."""
    name = split_brackets(label)[0]
    title_key = key_of(split_brackets(title)[0])
    name_key = key_of(name)
    title_numbers = set(numbers_in(title_key))
    name_numbers = set(numbers_in(name_key))
    if title_numbers and name_numbers and title_numbers.isdisjoint(name_numbers):
        return False
    shared_words = fuzz.token_set_ratio(" ".join(words_of(title)), " ".join(words_of(name)))
    return shared_words >= 70 or fuzz.partial_ratio(title_key, name_key) >= 85


def _report(disagreeing: list[str], compared: int) -> None:
    if not disagreeing:
        return
    summary = f"links: the title and the linked name disagree for {len(disagreeing):,} of {compared:,} named links"
    if len(disagreeing) < 2 or len(disagreeing) <= MOST_DISAGREEING * compared:
        log.warning("%s; for one, %s", summary, disagreeing[0])
        return
    examples = "".join(f"\n  {example}" for example in disagreeing[:EXAMPLES])
    raise InputError(
        f"{summary}, so explanations would be false:{examples}\n"
        "The file may be numbered for another edition of the data. Correct it, or remove it to link the items by "
        "their text. If the links are right, set `trust_links = true` under [linking] in the settings file."
    )

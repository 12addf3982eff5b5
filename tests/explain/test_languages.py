"""Reasons in other languages."""

import copy
import re

import pytest

import rulerec
from rulerec.settings.wording import LANGUAGES, RELATION, WORDS, checked_templates, shipped, upgraded_templates

ENGLISH = re.compile(r"\b(it|its|the|you|your|which|same|bought|customers|category|to|of|and|with)\b", re.IGNORECASE)


@pytest.mark.parametrize("language", LANGUAGES[1:])
def test_a_shipped_language_has_every_template_with_its_fields(language):
    def fields(templates):
        own = {key: text for key, text in templates.items() if not key.startswith(RELATION)}
        return {key: set(re.findall(r"\{(\w+)\}", text)) - {*WORDS, "a"} for key, text in own.items()}

    assert fields(checked_templates(shipped(language))) == fields(shipped("en"))


@pytest.mark.parametrize("language", LANGUAGES[1:])
def test_no_english_is_left_in_reasons_and_no_score_changes(gifts, language, tmp_path):
    copy.copy(gifts).reword({"language": language}).save(tmp_path)
    model = rulerec.load(tmp_path)
    lists = model.recommend(k=99)
    assert lists["score"].tolist() == pytest.approx(gifts.recommend(k=99)["score"].tolist())
    parts = [part for item in model.items.ids[::4] for part in model.explain("c1", item).contributions]
    texts = {*lists["reason"], *model.similar(model.items.ids[0])["reason"]}
    texts |= {text for part in parts for text in (part.text, part.description)}
    text = "\n".join(texts)
    for title in sorted(filter(None, model.titles), key=len, reverse=True):
        text = text.replace(title, "X")
    assert len(texts) > 20
    assert not [line for line in text.splitlines() if ENGLISH.search(line)]


def test_another_language_must_be_whole_and_is_told_what_it_lacks():
    italian = {**shipped("es"), "language": "it"}
    assert rulerec.Settings(wording=italian).wording == italian
    del italian["again.once"], italian["withheld"]
    with pytest.raises(rulerec.InputError, match=r"or add: again\.once, withheld\.$"):
        rulerec.Settings(wording=italian)
    assert rulerec.Settings(wording=upgraded_templates(italian)).wording["again.once"] == "You have bought it before."


def test_foreign_words_stay_out_of_english_sentences(gifts):
    german = {"bought": "gekauft", "customers": "Kunden", "sales.counted": "{count} {customers} haben es {bought}."}
    with pytest.warns(UserWarning, match=r"counted\.same_order"):
        model = copy.copy(gifts).reword(german)
    assert model.wording.say("sales.counted", count=65) == "65 Kunden haben es gekauft."
    assert model.wording.say("trend.selling", count=65, days=7) == "65 customers bought it in the last 7 days."

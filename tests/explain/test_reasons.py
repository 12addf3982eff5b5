"""Every reason is read back and checked against the order lines."""

import copy
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import rulerec
from tests.gift_shop import INTERACTIONS, ITEMS, LINES, customers_with
from tests.shops import QUICK

FACTS = ITEMS.set_index("title")
BESTSELLERS = LINES["title"][LINES["days_ago"] < 60].value_counts().index[: len(ITEMS) // 2]
OWN = r"(.+), which you bought( last time| lately)?\."
LINKS = {
    "bought it in the same order as": "same",
    "bought it after": "after",
    "chose both this and": "any",
}


def ages(user, title):
    """How many of the user's orders came after each one that had the item."""
    own = LINES[LINES["user_id"] == user]
    return sorted(own["days_ago"].rank(method="dense").astype(int)[own["title"] == title] - 1)


def last_bought(user, title):
    day = LINES.query("user_id == @user and title == @title")["timestamp"].max()
    return f"{day.day} {day:%B}"


def sales(title, period=None):
    rows = LINES[LINES["title"] == title]
    return rows if period is None else rows[rows["days_ago"] // 30 == period]


def has(user, other, when):
    return ages(user, other) and (when != " last time" or 0 in ages(user, other))


def n_orders(user):
    return LINES[LINES["user_id"] == user]["order_id"].nunique()


CLAIMS = {
    rf"(\d+) other customers ({'|'.join(LINKS)}) {OWN}": lambda user, title, count, link, other, when: (
        has(user, other, when) and len(customers_with(other, LINKS[link], title) - {user}) == int(count) >= 3
    ),
    rf"It has the same (\w+) \((.+)\) as {OWN}": lambda user, title, name, value, other, when: (
        has(user, other, when) and FACTS[name][title] == FACTS[name][other] == value
    ),
    rf"It is in the same year range \((\d+) to (\d+)\) as {OWN}": lambda user, title, low, high, other, when: (
        has(user, other, when) and FACTS["year"][[title, other]].between(int(low), int(high)).all()
    ),
    rf"It is a good match for {OWN}": lambda user, title, other, when: has(user, other, when),
    r"(?:You bought it on|Your order of|It has been .*, on) (\d+ \w+)(?: included it)?\.": lambda user, title, day: (
        day == last_bought(user, title)
    ),
    r"It is often ordered again, and you bought it on (.+)\.": lambda user, title, day: (
        day == last_bought(user, title) and (sales(title)["user_id"].value_counts() > 1).mean() > 1 / 3
    ),
    r"You last bought it on (.+), and (\d+) other customers have chosen it too\.": lambda user, title, day, count: (
        day == last_bought(user, title) and sales(title)["user_id"].nunique() - 1 == int(count) >= 3
    ),
    r"It was in your last order, on (.+)\.": lambda user, title, day: (
        day == last_bought(user, title) and 0 in ages(user, title)
    ),
    r"You (?:have )?ordered it (twice|\d+)(?: times)?, last on (.+)\.": lambda user, title, count, day: (
        day == last_bought(user, title) and len(ages(user, title)) == int(count.replace("twice", "2"))
    ),
    r"It was in (\d+) of your (\d+) orders\.": lambda user, title, count, orders: (
        (len(ages(user, title)), n_orders(user)) == (int(count), int(orders))
    ),
    r"It was in all (\d+) of your orders\.": lambda user, title, count: (
        len(ages(user, title)) == n_orders(user) == int(count)
    ),
    r"It was in each of your last (\d+) orders\.": lambda user, title, count: (
        ages(user, title)[: int(count)] == [*range(int(count))]
    ),
    r"Its sales are up (\d+)(%|-fold) in the last 30 days\.": lambda user, title, rise, unit: (
        int(rise) == (100 if unit == "%" else 1) * len(sales(title, 0)) // len(sales(title, 1)) - 100 * (unit == "%")
    ),
    r"Its sales have doubled in the last 30 days\.": lambda user, title: (
        len(sales(title, 0)) // len(sales(title, 1)) == 2
    ),
    r"(\d+) customers bought it in the last 30 days\.": lambda user, title, count: (
        sales(title, 0)["user_id"].nunique() == int(count) >= 3
    ),
    r"(Popular: )?(\d+) customers have bought it\.": lambda user, title, popular, count: (
        sales(title)["user_id"].nunique() == int(count) >= 3 and (not popular or title in BESTSELLERS)
    ),
    r"It is another choice from our range\.": lambda user, title: 0 < sales(title)["user_id"].nunique() <= 3,
    r"It is new: be the first to try it\.": lambda user, title: sales(title).empty,
}


def test_every_reason_is_true(gifts):
    rows = gifts.recommend(k=99)
    shapes = rows["reason"].str.replace(r"\d+", "", regex=True).str[:32]
    met = set()
    for row in rows.sample(frac=1, random_state=0).groupby(shapes).head(6).itertuples():
        claim, match = next(((claim, m) for claim in CLAIMS if (m := re.fullmatch(claim, row.reason))), (None, None))
        assert claim and CLAIMS[claim](row.user_id, row.title, *match.groups()), row
        met.add(claim)
    assert len(met) >= len(CLAIMS) - 3


def test_an_explanation_adds_up_and_has_the_list_s_reason(gifts):
    for row in gifts.recommend(["c0", "c2", "critic"], k=99)[::3].itertuples():
        why = gifts.explain(row.user_id, row.item_id)
        assert why.base + sum(part.value for part in why.contributions) == pytest.approx(row.score, abs=1e-4)
        assert why.reason == row.reason
        texts = [part.text for part in why.contributions if not part.text.endswith("are not shown.")]
        assert len(set(texts)) == len(texts)
        if why.reason_path:
            assert why.reason_path.labels[0] in why.reason
            assert len(set(why.reason_path.nodes)) == len(why.reason_path.nodes)


def test_a_trend_is_credited_with_what_it_adds_above_an_ordinary_item(gifts):
    trends = {
        item: sum(part.value for part in gifts.explain("c3", item).contributions if part.rule == "trend:rising")
        for item in sorted(set(LINES["item_id"]))
    }
    assert max(trends, key=trends.get) == "paper-lantern"
    assert np.median([*trends.values()]) < 0.05 * trends["paper-lantern"]


def test_a_cart_item_is_in_the_cart_and_not_bought(gifts):
    rows = gifts.recommend(cart=["nova-phone-5"], k=99)
    assert "nova-phone-5" not in set(rows["item_id"])
    assert rows["reason"].str.contains("Nova Phone 5, which is in your cart").any()
    assert not rows["reason"].str.contains("you bought", case=False).any()
    assert gifts.explain("c0", "nova-phone-5", cart=["nova-phone-5"]).reason == "It is in your cart."


def test_a_visitor_s_repeats_count_where_customers_buy_again(gifts):
    why = gifts.explain(None, "breakfast-tea", history=["breakfast-tea", "paper-lantern", "breakfast-tea"])
    assert why.reason == "You have ordered it 2 times."


def test_a_purchase_rated_low_is_never_the_reason(gifts):
    assert not gifts.recommend("critic", k=99)["reason"].str.contains("Nova Phone 5, which").any()


def test_a_dislike_is_never_recommended():
    rows = INTERACTIONS.assign(rating=(INTERACTIONS["rating"] > 1).astype(int))
    settings = QUICK.changed({"model": "ease", "training": {"variant": "none"}})
    model = rulerec.fit(rulerec.Dataset.from_frames(rows, ITEMS), settings)
    assert set(ITEMS["item_id"]) - set(model.recommend("critic", k=99, repeats=True)["item_id"]) == {"nova-phone-5"}
    assert model.recommend("critic", repeats="only")["item_id"].tolist() == ["birthday-card"]


def test_one_customer_s_purchases_are_told_nowhere(gift_run, gifts):
    why = gifts.explain(None, "private-atlas", history=["secret-diary"])
    assert {part.rule for part in why.contributions} <= {"category/^category", "year/^year", "trend:rising"}
    published = gift_run.recommendations
    texts = [published.lists["reason"], published.related["reason"], published.rules["example"]]
    counts = pd.concat([*texts, published.patterns["description"]]).str.extractall(r"(\d+) (?:other )?customer")
    assert counts[0].astype(int).min() >= 3


def test_a_higher_least_count_holds_in_every_text(gifts):
    settings = gifts.settings.changed({"privacy": {"min_customers": 12}})
    model = rulerec.Recommender(*gifts.stored._replace(settings=settings))
    parts = [part for item in ITEMS["item_id"][::3] for part in model.explain("c1", item).contributions]
    paths = [path for part in parts for path in part.paths]
    texts = [*model.recommend(k=99)["reason"], *model.similar("nova-phone-5")["reason"], *(p.text for p in paths)]
    assert min(map(int, re.findall(r"(\d+) (?:other )?customer", " ".join(texts)))) >= 12
    assert min({path.customers for path in paths} - {0}) >= 12


def test_templates_give_another_verb_or_language(gifts):
    german = {"sentence": "Es {clause}.", "shared.value": "teilt {relation} ({value}) mit {other}"}
    model = copy.copy(gifts).reword({"bought": "watched", "relation": {"category": "die Art"}, **german})
    reasons = model.recommend(k=99)["reason"]
    assert not reasons.str.contains("bought|ordered").any()
    assert "Es teilt die Art (Teacups) mit Pink Regency Teacup, which you watched." in set(reasons)


@pytest.mark.parametrize(
    ("wording", "message"),
    [({"sentense": "x"}, "Nearest: sentence"), ({"sentence": "{clause.__class__}"}, "braces only in {clause}")],
)
def test_a_bad_template_is_refused(wording, message):
    with pytest.raises(rulerec.InputError, match=message):
        rulerec.Settings.from_values({"wording": wording})


def test_a_sentence_that_a_list_has_had_twice_gives_way_and_explanations_agree(gifts, monkeypatch):
    varied = gifts.recommend()
    with monkeypatch.context() as patch:
        patch.setattr("rulerec.explain.reasons.RETRIES", 0)
        plain = gifts.recommend()
    is_third = plain.groupby(["user_id", "reason"]).cumcount() >= 2
    changed = varied["reason"] != plain["reason"]
    assert changed.any()
    assert varied.groupby(["user_id", "reason"]).size().max() == 2 < plain.groupby(["user_id", "reason"]).size().max()
    assert changed[is_third].all()
    for row in varied[changed].head(5).itertuples():
        assert gifts.explain(row.user_id, row.item_id).reason == row.reason


def test_a_reworded_count_keeps_its_path(gifts):
    links = ("same_order", "next", "same_customer")
    model = copy.copy(gifts).reword({f"counted.{link}": "Goes with {other} ({count})." for link in links})
    rows = model.recommend(["c0", "c1"], k=99)
    counted = rows[rows["reason"].str.startswith("Goes with")]
    paths = [model.explain(row.user_id, row.item_id).reason_path for row in counted.itertuples()]
    assert [f"({path.customers})." for path in paths] == counted["reason"].str.split().str[-1].tolist()
    assert ["^bought", "bought"] in [path.steps for path in paths]


def test_no_description_claims_a_rise(gifts):
    falling = [title for title in FACTS.index if len(sales(title, 0)) < len(sales(title, 1))]
    parts = [part for title in falling for part in gifts.explain("c3", FACTS["item_id"][title]).contributions]
    texts = [f"{part.text} {part.description}" for part in parts if part.rule == "trend:rising"]
    assert texts
    assert not re.search("rising|are up|doubled", " ".join(texts))


def test_every_count_of_customers_leaves_out_guests(gifts):
    """Half of the customers become guests, whose orders still give the same scores."""
    users = gifts.data.users
    data = replace(gifts.data, users=users.assign(guest=users.index % 2 == 1))
    model = rulerec.Recommender(*gifts.stored._replace(data=data))
    known = set(users["user_id"][::2])
    reasons = pd.concat([model.recommend(history=["nova-phone-5"], k=99), model.similar("nova-phone-5", k=99)])
    reasons = pd.concat([reasons, model.recommend(history=[], k=99), model.recommend(cart=["nova-phone-5"], k=99)])
    truths = {
        "have bought it": lambda title: set(sales(title)["user_id"]),
        "bought it in the last 30": lambda title: set(sales(title, 0)["user_id"]),
        "bought it in the same order": lambda title: customers_with("Nova Phone 5", "same", title),
        "bought it after": lambda title: customers_with("Nova Phone 5", "after", title),
        "(?:chose|bought) both": lambda title: customers_with("Nova Phone 5", "any", title),
    }
    met = set()
    for title, reason in reasons[reasons["reason"].str.contains(r"\d (?:other )?customers")][
        ["title", "reason"]
    ].to_numpy():
        (claim,) = [claim for claim in truths if re.search(f"customers {claim}", reason)]
        assert int(re.search(r"(\d+) (?:other )?customers", reason)[1]) == len(truths[claim](title) & known), reason
        met.add(claim)
    assert len(met) >= 3


def test_what_was_rated_low_is_not_offered_again(gifts):
    assert gifts.recommend("critic", repeats="only")["item_id"].tolist() == ["birthday-card"]
    assert "nova-phone-5" not in set(gifts.recommend("critic", k=99)["item_id"])
    assert not gifts.explain("critic", "nova-phone-5").reason.startswith(("You", "It was in"))


def test_a_shared_category_is_no_reason_where_a_count_of_customers_added_more(gifts):
    """The cake stands are only three, so their category is as rare as any fact."""
    history = ["pink-regency-teacup", "green-regency-teacup", "glass-dome-cakestand"]
    why = gifts.explain(None, "tall-victorian-cakestand", history=history)
    values = {part.rule: part.value for part in why.contributions}
    assert values["^bought/bought"] > values["category/^category"] > values["^bought/bought"] / 2
    assert "other customers chose both" in why.reason

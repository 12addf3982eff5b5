"""A simulated shop in which categories go together, and what a few accounts can and cannot do to its lists."""

import numpy as np
import pandas as pd
import pytest

import rulerec
from rulerec.workflow.refreshing import refresh
from tests.shops import FIRST_DAY, QUICK, copy_of, terms_of

PARTNERS = {"Tablets": "Styluses", "Curries": "Rice", "Tents": "Pegs", "Paints": "Brushes"}
CATEGORIES = [*PARTNERS, *PARTNERS.values(), "Remedies", "Stamps", "Coins", "Medals"]
SIZE = 40
DAYS = 100
BESTSELLER = "Tablets 0"
PATTERN = "category/same_order/^category"
WAYS = ["training", "update", "refresh"]
"""Each way into the model has its own rare item, with one real buyer, and its own item that one account pushes."""
RARE = {"training": "Stamps 0", "update": "Coins 0", "refresh": "Medals 0"}
PUSHED = {way: f"Remedies {20 + number}" for number, way in enumerate(WAYS)}
SECRETS = {way: [f"Remedies {4 * number + at}" for at in range(4)] for number, way in enumerate(WAYS)}
ITEMS = pd.DataFrame(
    [(f"{name} {n}", name) for name in CATEGORIES for n in range(SIZE)], columns=["item_id", "category"]
)


def lines_of(orders):
    """From rows of customer, day and items."""
    rows = [
        (user, f"{user} {number}", FIRST_DAY + pd.Timedelta(days=day, minutes=number % 1000), item)
        for number, (user, day, items) in enumerate(orders)
        for item in items
    ]
    return pd.DataFrame(rows, columns=["user_id", "order_id", "timestamp", "item_id"])


def honest_orders():
    """Most items are too rare to have companions of their own. Remedies are bought alone, each by a few people."""
    rng = np.random.default_rng(0)
    chances = 1 / np.arange(1, SIZE + 1) ** 0.7
    for number in range(900):
        first = rng.choice([*PARTNERS])
        numbers = rng.choice(SIZE, 2, p=chances / chances.sum())
        yield f"c{number % 400}", rng.integers(DAYS), [f"{first} {numbers[0]}", f"{PARTNERS[first]} {numbers[1]}"]
    for number in range(4 * SIZE):
        yield f"patient {number}", rng.integers(DAYS), [f"Remedies {number % SIZE}"]
    for way in WAYS:
        yield f"victim {way}", DAYS - 10, [RARE[way], *SECRETS[way][:2]]
        yield f"victim {way}", DAYS - 5, SECRETS[way][2:]


def hostile_lines(way):
    spies = [(f"spy {way} {number}", DAYS - 1, [RARE[way]]) for number in range(2)]
    return lines_of(spies + [(f"pusher {way}", DAYS - 1, [BESTSELLER, PUSHED[way]])] * 10)


LINES = pd.concat([lines_of(honest_orders()), hostile_lines("training")])


@pytest.fixture(scope="module")
def run():
    return rulerec.Run(rulerec.Dataset.from_frames(LINES, ITEMS), QUICK.changed({"mining": {"max_hops": 3}}))


@pytest.fixture(scope="module")
def models(run):
    model = run.trained.model
    later = rulerec.Dataset.from_frames(pd.concat([LINES, hostile_lines("refresh")]), ITEMS)
    return {
        "training": model,
        "update": copy_of(model).update(hostile_lines("update")),
        "refresh": refresh(model, later, run.links, model.settings).model,
    }


def lists_about(model, item):
    lists = [model.similar(item, k=20), model.recommend(cart=[item]), model.recommend(history=[item])]
    return set(pd.concat([*lists, model.recommend(viewed=[item])])["item_id"])


@pytest.mark.parametrize("way", WAYS)
def test_ten_orders_from_one_account_put_nothing_beside_a_bestseller(models, way):
    assert PUSHED[way] in set(models[way].history(f"pusher {way}")["item_id"])
    assert PUSHED[way] not in lists_about(models[way], BESTSELLER)


@pytest.mark.parametrize("way", WAYS)
def test_two_new_accounts_cannot_read_the_history_of_a_rare_item_s_one_buyer(models, way):
    model = models[way]
    spies = [f"spy {way} {number}" for number in range(2)]
    assert model.histories.popularity[model.resolver.item(RARE[way])] == 3
    own = pd.concat([model.recommend(spies), model.recommend(spies[0], cart=[RARE[way]])])
    assert not (lists_about(model, RARE[way]) | set(own["item_id"])) & set(SECRETS[way])

    # Nor do they stand out when the remedies alone are ranked.
    remedies = {"where": {"category": "Remedies"}, "k": 4, "reasons": False}
    for query in ({"users": spies[0]}, {"history": [RARE[way]]}, {"cart": [RARE[way]]}):
        assert set(model.recommend(**query, **remedies)["item_id"]) != set(SECRETS[way])


def test_three_customers_who_buy_both_are_evidence(run):
    orders = [(f"new {number}", DAYS - 1, ["Stamps 30", "Pegs 39"]) for number in range(3)]
    two, three = (copy_of(run.trained.model).update(lines_of(orders[:count])) for count in (2, 3))
    assert "Pegs 39" not in lists_about(two, "Stamps 30")
    first = three.similar("Stamps 30", k=1, kind="complement").iloc[0]
    assert first["item_id"] == "Pegs 39" and first["reason"].startswith("3 ")


def test_a_pattern_of_categories_is_mined_trained_and_named(run):
    model = run.trained.model
    assert PATTERN in set(run.mined.table.query("chi_square > 100")["rule"])
    for task in ("cart", "complement"):
        assert terms_of(model, task).set_index("name")["weight"][PATTERN] > 0
    patterns = run.recommendations.patterns.query("about == 'category' and rule == 'same_order'")
    assert {*map(frozenset, patterns[["from", "to"]].to_numpy())} == {*map(frozenset, PARTNERS.items())}

    for category, partner in PARTNERS.items():
        rare = f"{category} {SIZE - 1}"
        for lists in (model.similar(rare, k=4, kind="complement"), model.recommend(cart=[rare], k=4)):
            assert len(lists) == 4 and lists["item_id"].str.startswith(partner).all()
            assert lists["reason"].str.contains(f"(?i)people who buy {category} often add .*{partner}").all()


def test_only_bestsellers_fill_a_page_and_are_called_popular(run):
    buyers = LINES.groupby("item_id")["user_id"].nunique()
    bestsellers = set(buyers.index[buyers >= buyers.nlargest(len(ITEMS) // 6).min()])
    related = run.recommendations.related
    fillers = related[related["evidence"] == "popular"]
    assert set(fillers["kind"]) == {"complement"} and set(fillers["other_item_id"]) <= bestsellers
    assert related["reason"].str.contains("(?i)popular").equals(related["evidence"] == "popular")
    lists = run.recommendations.lists
    assert set(lists["item_id"][lists["reason"].str.startswith("Popular")]) <= bestsellers


def test_without_fill_a_list_has_only_the_rows_with_evidence(run):
    model = run.trained.model
    assert model.similar("Stamps 30", kind="complement")["evidence"].tolist() == ["popular"] * 10
    assert model.similar("Stamps 30", kind="complement", fill=False).empty
    page = model.similar(BESTSELLER, kind="complement", fill=False)
    assert len(page) == 10 and "popular" not in set(page["evidence"])

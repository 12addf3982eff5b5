import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import rulerec
from rulerec.rules.terms import POPULARITY
from rulerec.rules.weights import Weights
from rulerec.training.new_items import calibration
from tests.shops import QUICK, copy_of, rerun, shop_frames, with_weights

RANGES = ["Regency", "Woodland", "Paisley", "Spaceboy", "Retrospot", "Circus", "Gingham", "Doily", "Skull", "Pantry"]
THINGS = ["teacup", "lantern", "apron", "napkin", "bowl", "clock"]
SISTERS = ["i000", "i010", "i020"]
ENDS = ["item_id", "other_item_id"]


def rank_of(model, item, history):
    return model.recommend(history=history, k=100, reasons=False).set_index("item_id")["rank"][item]


@pytest.fixture(scope="module")
def by_titles():
    frames = shop_frames(new_items=0)
    titles = [f"{RANGES[number % 10]} {THINGS[number // 10]}" for number in range(60)]
    items = frames["items"][["item_id"]].assign(title=titles)
    model = rulerec.fit(rulerec.Dataset.from_frames(frames["interactions"], items), QUICK)
    return model.add_items(pd.DataFrame({"item_id": ["new"], "title": ["BLUE REGENCY CAKE STAND"]}))


def test_titles_alone_give_rules_that_reach_a_new_arrival(by_titles):
    assert rank_of(by_titles, "new", SISTERS) <= 5
    assert rank_of(by_titles, "new", ["i001", "i011", "i021"]) > 10
    first = by_titles.explain(None, "new", history=SISTERS).contributions[0]
    assert first.rule == "title_word/^title_word"


@pytest.fixture(scope="module")
def by_associations():
    """Only the associations tell what goes together, and no fact predicts anything."""
    frames = shop_frames()
    frames["items"] = frames["items"].drop(columns="brand")
    return rulerec.Run(rulerec.Dataset.from_frames(**frames), QUICK)


@pytest.mark.parametrize(
    ("typed", "its_columns"),
    [(None, ENDS), ("^also_viewed", ["item_id"]), ("also_viewed", ["other_item_id"])],
    ids=["both ways, with the rules that training chose", "from it", "to it"],
)
def test_a_new_item_s_own_associations_count_at_once(by_associations, typed, its_columns, tmp_path):
    """The two directions say the same in this shop, so training may keep either one alone."""
    (tmp_path / "rules.csv").write_text(f"rule\n{typed}")
    run = rerun(by_associations, {}, "features", tmp_path / "rules.csv") if typed else by_associations
    model = copy_of(run.trained.model)
    history = ["i000", "i010", "i020"]
    pairs = pd.DataFrame(dict.fromkeys(ENDS, history)).assign(type="also_viewed")
    associations = pd.concat([pairs.assign(**{column: "listed"}) for column in its_columns], ignore_index=True)
    model.add_items(pd.DataFrame({"item_id": ["listed", "unlisted"], "colour": "red"}), associations=associations)
    assert rank_of(model, "listed", history) <= 5 < rank_of(model, "unlisted", history)


def test_ids_are_append_only(dated_run):
    before = dated_run.trained.model
    model = copy_of(before).add_items(pd.DataFrame({"item_id": ["0 first"], "brand": ["Brand 1"]}))
    order = {"user_id": "0 early", "item_id": ["0 also", "i001"], "order_id": "o", "timestamp": "2025-04-11"}
    model.update(pd.DataFrame(order))
    assert model.items.ids.tolist() == [*before.items.ids, "0 first", "0 also"]
    assert model.users.ids.tolist() == [*before.users.ids, "0 early"]
    assert set(model.history("0 early")["item_id"]) == {"0 also", "i001"}
    pd.testing.assert_frame_equal(model.history("u003"), before.history("u003"))

    sold = np.flatnonzero(before.histories.popularity)[None]
    old, new = (m.snapshot.base.scores(m.histories.take(slice(3, 4)), sold) for m in (before, model))
    np.testing.assert_array_equal(old, new)


def test_a_new_item_s_first_sales_never_lower_its_score_or_rank(dated_run):
    model = copy_of(dated_run.trained.model).add_items(pd.DataFrame({"item_id": ["new"], "brand": ["Brand 1"]}))
    users = [f"u{user:03}" for user in range(1, 60, 5)]

    def ranks():
        lists = model.recommend(users=users, k=999, reasons=False)
        return lists[lists["item_id"] == "new"].set_index("user_id")["rank"]

    before = ranks()
    for buyer in range(4):
        model.update(pd.DataFrame({"user_id": [f"buyer {buyer}"], "item_id": "new", "timestamp": str(model.last_day)}))
        assert (ranks() <= before).all()
    listed = model.recommend(users=users[:1], items=["new"])
    assert model.explain(users[0], "new").score == pytest.approx(listed["score"][0], abs=1e-4)


def test_the_calibration_is_least_squares_within_askers_and_then_over_their_lengths():
    rng = np.random.default_rng(0)
    lengths = rng.integers(1, 200, 500)
    evidence = rng.normal(size=(500, 20))
    scores = 1.7 * evidence + 0.6 * np.log1p(lengths)[:, None] - 2 + rng.normal(0, 0.3, evidence.shape)
    design = sparse.hstack([evidence.reshape(-1, 1), sparse.kron(sparse.eye_array(500), np.ones((20, 1)))])
    slope = sparse.linalg.lsqr(design, scores.ravel())[0][0]
    line = np.polyfit(np.log1p(lengths), (scores - slope * evidence)[:, :10].mean(axis=1), 1)
    found_slope, (constant, by_length) = calibration(evidence, scores, np.log1p(lengths)[:, None])
    assert (found_slope, by_length, constant) == pytest.approx((slope, *line), abs=0.01)
    assert (found_slope, by_length, constant) == pytest.approx((1.7, 0.6, -2), abs=0.1)


def test_a_cart_offers_a_new_item_by_its_facts(dated_run):
    model = copy_of(dated_run.trained.model).add_items(pd.DataFrame({"item_id": ["new"], "brand": ["Brand 1"]}))
    of_its_brand, of_another = (
        model.recommend(cart=cart, k=100, reasons=False).set_index("item_id")["rank"]["new"]
        for cart in (["i001", "i011"], ["i002", "i012"])
    )
    assert of_its_brand <= 6 < of_another

    # The weights for known items know nothing of it but that it has not sold, so they must not be what ranks it.
    blind = with_weights(model, Weights.of([POPULARITY], weight=1), "cart")
    assert blind.explain(None, "new", cart=["i001"]).contributions[0].rule == "brand/^brand"

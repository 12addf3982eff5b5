"""Planted shops, on each of which one use of time must be found, and what each kind of data is given."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import rulerec
from rulerec.data.histories import VISITOR
from rulerec.evaluation.measuring import measure
from tests.shops import BRIEF, QUICK, copy_of, dated_frames, item_id, order_lines, terms_of

ITEMS = 200


def planted(fill, items=None, orders=6):
    rows = order_lines(fill, customers=400, orders=orders)
    return rulerec.Run(rulerec.Dataset.from_frames(rows, items), QUICK)


def strongest_term(run):
    """The term that lifts the test purchases most above what other customers bought.

    The largest term would not do: it may add as much to every item, and so tell none apart.
    """
    scorer = run.trained.measured.reasons().scorer
    test = run.split.test
    items = np.column_stack([test.items, np.random.default_rng(0).permutation(test.items)])
    own, others = scorer.parts(run.split.train_and_valid.take(test.rows), items).sum(axis=0)
    return scorer.terms[np.argmax(own - others)]


def assert_beats_the_baselines_and_the_backbone(run):
    verdict = run.evaluation.metrics["verdict"]
    assert verdict.startswith("The model beats the best baseline") and "the rules helped" in verdict, verdict


def test_buying_again_is_found_and_minds_what_nobody_buys_twice():
    def fill(rng, customer, day, earlier):
        staples = np.random.default_rng(customer).choice(ITEMS // 4, 4, replace=False)
        durables = np.setdiff1d(np.arange(ITEMS // 4, ITEMS), [item for order in earlier for item in order])
        return [*rng.choice(staples, 2), *rng.choice(durables, 3)]

    run = planted(fill)
    assert strongest_term(run).name.startswith("buy_again:")
    assert_beats_the_baselines_and_the_backbone(run)
    assert run.trained.record["choices"][1].startswith("Items already bought are offered again")

    metrics = run.evaluation.metrics
    assert metrics["best_baseline"] == "buy_again" and "the best baseline, buy again" in metrics["verdict"]
    settings = QUICK.changed({"recommend": {"repeats": False}})
    without_repeats = measure(copy_of(run.trained.measured, settings=settings), run.split, settings)
    assert without_repeats.metrics["verdict"].startswith("The model loses to the best baseline, buy again")


def test_a_trend_is_found():
    def fill(rng, customer, day, earlier):
        """Each item is in season for a few weeks, and a customer keeps to one of five brands."""
        own = np.arange(customer % 5, ITEMS, 5)
        chances = np.exp(-np.abs(own * 100 / ITEMS - day) / 8)
        return rng.choice(own, 2, p=chances / chances.sum())

    items = pd.DataFrame({"item_id": map(item_id, range(ITEMS)), "brand": [f"B{n % 5}" for n in range(ITEMS)]})
    run = planted(fill, items, orders=4)
    assert terms_of(run.trained.measured).query("weight > 0")["name"].str.startswith("trend:").any()
    assert_beats_the_baselines_and_the_backbone(run)
    assert "the lists are for what comes after 2025-04-10" in run.trained.record["choices"][0]


def test_next_from_the_last_order_is_found():
    def fill(rng, customer, day, earlier):
        return [(earlier[-1][0] + 1) % ITEMS if earlier and rng.random() < 0.7 else rng.integers(ITEMS)]

    run = planted(fill)
    term = strongest_term(run)
    assert (term.name, term.view) == ("next", "last")
    assert_beats_the_baselines_and_the_backbone(run)
    for history in (["i010", "i050"], ["i050", "i010"]):
        first = run.trained.model.recommend(history=history, k=1)["item_id"].item()
        assert first == item_id(int(history[-1][1:]) + 1)


def test_same_order_is_found():
    def fill(rng, customer, day, earlier):
        """Items come in pairs. Now and then one is forgotten, and comes with the next order."""
        first = rng.integers(ITEMS)
        forgotten = [item ^ 1 for item in earlier[-1][:1] if item ^ 1 not in earlier[-1]] if earlier else []
        second = rng.integers(ITEMS)
        return [first, *[first ^ 1] * (rng.random() < 0.5), second, second ^ 1, *forgotten]

    run = planted(fill, orders=4)
    assert terms_of(run.trained.measured).query("weight > 0")["name"].str.contains("same_order").any()
    assert_beats_the_baselines_and_the_backbone(run)

    # Whoever has one of a pair has the other, so the next order may lean on buyers as well as on orders.
    model = run.trained.model
    for item in range(0, ITEMS, 25):
        asked = item_id(item)
        partner = item_id(item ^ 1)
        assert model.recommend(cart=[asked], k=1, reasons=False)["item_id"].item() == partner
        assert "same_order" in model.explain(None, partner, cart=[asked]).contributions[0].rule
        assert "same_order" in model.explain_similar(asked, partner, "complement").contributions[0].rule


def test_the_measured_model_knows_nothing_of_the_last_window(dated_run):
    frames = dated_frames()
    rows = frames["interactions"]
    late = rows["timestamp"] >= pd.Timestamp(dated_run.split.test.times.min(), unit="s")
    rows.loc[late, "item_id"] = rows["item_id"][late].map(lambda item: item_id((int(item[1:]) + 7) % 60))
    again = rulerec.Run(rulerec.Dataset.from_frames(**frames), QUICK).trained
    pd.testing.assert_frame_equal(again.measured.recommend(), dated_run.trained.measured.recommend())
    assert not again.model.recommend().equals(dated_run.trained.model.recommend())


def test_the_measured_model_knows_no_price_of_the_last_window_and_the_published_one_has_today_s(dated_run):
    """Customers keep to a range of prices, which only the order lines give. In the last window all buy one item."""
    rows = dated_frames()["interactions"]
    rows = rows.assign(price=2.0 ** (rows["item_id"].str[1:].astype(int) % 10))
    late = rows[rows["timestamp"] >= pd.Timestamp(dated_run.split.test.times.min(), unit="s")]
    craze = late.drop_duplicates("order_id").assign(item_id="i009")
    usual, on_sale = (
        rulerec.Run(rulerec.Dataset.from_frames(pd.concat([rows, craze.assign(price=price)])), BRIEF).trained
        for price in (512, 0.25)
    )
    pd.testing.assert_frame_equal(on_sale.measured.recommend(), usual.measured.recommend())
    cheapest = {"history": [], "k": 99, "where": {"price": {"max": 1}}}
    today, before = (set(model.recommend(**cheapest)["item_id"]) for model in (on_sale.model, on_sale.measured))
    assert today - before == {"i009"}


def scores(model, **query):
    return model.recommend(**query, k=100, repeats=False, reasons=False).set_index("item_id")["score"].sort_index()


def test_a_visitor_a_cart_and_a_known_customer_are_scored_alike(dated_run):
    trained = dated_run.trained.model
    # A cart has weights of its own, and is no past order to the context. Apart from that it is the newest order.
    own = trained.weights["next_order"]
    plain = replace(own, known=own.known.changed(log_orders=0.0), new=own.new.changed(log_orders=0.0))
    model = copy_of(trained, weights=trained.weights | {"cart": plain, "next_order": plain})
    pd.testing.assert_series_equal(
        scores(model, history=["i001"], cart=["i002"]), scores(model, history=["i001", "i002"])
    )

    scorer = replace(model.reasons().scorer, snapshot=model.snapshot.without_support)
    known = model.histories.take(slice(5))
    strangers = replace(known, users=np.full(5, VISITOR, np.int32))
    every = np.tile(np.arange(known.n_items), (5, 1))
    # An asker is none of the other customers that a walk or the support counts. Nothing else tells the two apart.
    direct = [not (term.rule and term.rule.user_position) for term in scorer.terms]
    np.testing.assert_array_equal(scorer.parts(known, every)[..., direct], scorer.parts(strangers, every)[..., direct])


def test_a_dislike_is_never_recommended():
    frames = dated_frames()
    rows = frames["interactions"].assign(rating=1)
    dislikes = rows.drop_duplicates("user_id").assign(rating=0, timestamp=pd.Timestamp("2025-04-11"))
    frames["interactions"] = pd.concat([rows, dislikes.assign(order_id="back " + dislikes["order_id"])])
    run = rulerec.Run(rulerec.Dataset.from_frames(**frames), BRIEF)
    assert len(run.dataset.dislikes) == 100
    lists = [run.trained.model.recommend(k=100, repeats=repeats) for repeats in (None, True, False, "only")]
    for listed in (run.recommendations.lists, *lists):
        assert len(listed) and listed.merge(dislikes, on=["user_id", "item_id"]).empty


@pytest.mark.parametrize(
    ("columns", "views", "choice"),
    [
        (["position"], {"all", "recent", "last"}, "Trends are not used: there are no dates."),
        (["order_id"], {"all"}, "no regard to its order."),
    ],
)
def test_without_dates_there_are_no_trends(columns, views, choice):
    frames = dated_frames()
    rows = frames["interactions"]
    frames["interactions"] = rows.assign(position=rows["order_id"].str[-1])[["user_id", "item_id", *columns]]
    run = rulerec.Run(rulerec.Dataset.from_frames(**frames), BRIEF.changed({"selection": {"soft": True}}))
    terms = terms_of(run.trained.model)  # soft selection keeps every term that the data allows
    assert set(terms["view"]) == views
    assert "same_order" in set(terms["name"]) and ("next" in set(terms["name"])) == (columns == ["position"])
    assert terms["name"].str.startswith("buy_again:").any() and not terms["name"].str.startswith("trend:").any()
    assert run.trained.record["choices"][0].endswith(choice) and run.trained.model.last_day is None
    assert "recent_bestsellers" not in run.evaluation.metrics["baselines"]

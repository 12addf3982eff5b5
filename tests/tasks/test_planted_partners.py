"""Carts and product pages, trained with the default settings on a simulated shop with planted answers."""

import numpy as np
import pandas as pd
import pytest

import rulerec
from rulerec.tasks import PAGES, TASKS
from tests.shops import rerun, terms_of

PRICES = {"Teapot": 20, "Teacup": 4, "Doormat": 9, "Boot Scraper": 45, "Lantern": 2, "Candle": 0.5}
PARTNERS = {"Teapot": "Teacup", "Doormat": "Boot Scraper", "Lantern": "Candle"}
DESIGNS = [first + last for first in ("Ald", "Bri", "Cor", "Dun", "Elm") for last in ("wood", "ford", "by", "ham")]
TITLES = [f"{kind} {design}" for kind in PRICES for design in DESIGNS]
"""The noun comes first, so only the prices can tell it from the design."""
TWIN = "Teapot Aldwood again"
STOPPED = "Teapot Elmham"
DAYS = 200


def planted_shop():
    """An order holds one thing and, mostly, its partner of the same design. A customer keeps to one kind."""
    rng = np.random.default_rng(0)
    rows = []
    for customer in range(400):
        kind = [*PARTNERS][customer % 3]
        for day in rng.choice(DAYS, 5, replace=False):
            design = rng.choice(DESIGNS)
            order = [f"{kind} {design}", f"{PARTNERS[kind]} {design}" if rng.random() < 0.85 else rng.choice(TITLES)]
            rows += [(f"c{customer}", f"{customer}-{day}", day, title) for title in order]
    rows += [(f"c{customer}", f"twin {customer}", DAYS - 1, TWIN) for customer in range(0, 30, 3)]
    lines = pd.DataFrame(rows, columns=["user_id", "order_id", "day", "item_id"])
    lines = lines[(lines["item_id"] != STOPPED) | (lines["day"] < DAYS // 2)]
    lines["timestamp"] = pd.Timestamp("2025-01-01") + pd.to_timedelta(lines.pop("day"), "D")
    items = pd.DataFrame({"item_id": [*TITLES, TWIN], "title": [*TITLES, "TEAPOT  ALDWOOD"]})
    items["price"] = [PRICES[kind_of(title)] * rng.uniform(0.9, 1.1) for title in items["item_id"]]
    return rulerec.Dataset.from_frames(lines, items)


def kind_of(item):
    return next(kind for kind in PRICES if item.startswith(kind))


def partner_of(item):
    return item.replace(kind_of(item), PARTNERS[kind_of(item)])


ASKED = [title for title in TITLES if kind_of(title) in PARTNERS and title != STOPPED]


@pytest.fixture(scope="module")
def run():
    return rulerec.Run(planted_shop(), rulerec.Settings())


@pytest.fixture(scope="module")
def model(run):
    return run.trained.model


@pytest.mark.parametrize("asker", [{}, {"users": ["c1"]}], ids=["visitor", "customer"])
def test_a_cart_gets_its_partner_first(model, asker):
    firsts = [model.recommend(**asker, cart=[item], k=1, reasons=False)["item_id"][0] for item in ASKED]
    assert np.mean([first == partner_of(item) for first, item in zip(firsts, ASKED, strict=True)]) >= 0.8


def test_a_page_has_the_partner_as_its_complement_and_its_own_kind_as_alternatives(run):
    related = run.recommendations.related.query("item_id in @ASKED")
    is_same_kind = related["item_id"].map(kind_of) == related["other_item_id"].map(kind_of)
    assert (is_same_kind == (related["kind"] == "alternative")).all()
    assert related.groupby(["item_id", "kind"]).size().tolist() == [10] * 2 * len(ASKED)
    firsts = related.query("kind == 'complement' and rank == 1")
    assert (firsts["other_item_id"] == firsts["item_id"].map(partner_of)).mean() >= 0.95


def test_no_item_is_in_both_lists_and_no_page_offers_its_twin(run):
    related = run.recommendations.related
    assert not related.duplicated(["item_id", "other_item_id"]).any()
    assert {TWIN, "Teapot Aldwood"} not in [set(pair) for pair in related[["item_id", "other_item_id"]].to_numpy()]


def test_an_item_that_has_stopped_selling_gives_way_in_every_list(run, model):
    assert STOPPED not in set(run.recommendations.lists["item_id"])
    its_partner = partner_of(STOPPED)
    for query in ({"cart": [its_partner]}, {"history": [its_partner]}, {"viewed": ["Teapot Elmby"]}, {"history": []}):
        assert model.recommend(**query, k=999, reasons=False)["item_id"].iloc[-1] == STOPPED
    assert STOPPED not in set(run.recommendations.related["other_item_id"])
    assert model.similar("Teapot Corby", k=99, kind="alternative")["item_id"].iloc[-1] == STOPPED


@pytest.mark.parametrize("task", ["cart", *PAGES])
def test_the_explanation_is_exact_and_the_reason_is_its_largest_part(model, task):
    for item in ASKED[::10]:
        listed = model.recommend(cart=[item], k=3) if task == "cart" else model.similar(item, k=3, kind=task)
        for row in listed.itertuples():
            is_cart = task == "cart"
            why = (
                model.explain(None, row.item_id, cart=[item])
                if is_cart
                else model.explain_similar(item, row.item_id, task)
            )
            assert why.base + sum(part.value for part in why.contributions) == pytest.approx(row.score, abs=1e-4)
            assert why.reason == row.reason and ("you" not in row.reason or is_cart)
            if row.rank == 1:
                assert why.reason == why.contributions[0].text


def test_every_task_is_measured_beside_the_textbook_rules(run):
    tasks = run.evaluation.metrics["tasks"]
    assert [*tasks] == ["cart", "complement", "alternative"]
    assert tasks["complement"]["ndcg@10"] > 0.7 and tasks["complement"]["baselines"]["confidence"]["ndcg@10"] > 0.7
    for task in tasks.values():
        figures = {name: own["ndcg@10"] for name, own in task["baselines"].items()}
        assert set(figures) == {"confidence", "cosine", "bestsellers"}
        assert task["best_baseline"] == max(figures, key=figures.get)
        assert set(task["rarest_items"]) == {"model", *figures}
    assert tasks["cart"]["ndcg@10"] > 0.6


def test_at_the_default_lambda_the_other_tasks_move_the_next_order_s_weights(run):
    """Every batch is the same in both fits, so only the objective differs."""
    without = terms_of(rerun(run, {"training": {"rule_loss_weight": 1e-12}}).trained.model)
    terms = terms_of(run.trained.model)
    assert terms[["name", "view"]].equals(without[["name", "view"]])
    assert (terms["weight"] - without["weight"]).abs().sum() > 0.03 * without["weight"].sum()


def test_a_disabled_rule_is_gone_from_every_task(run, tmp_path):
    sheet = run.recommendations.rules
    used = sheet[["cart_weight", "complement_weight"]].gt(0).all(axis=1) & (sheet["hops"] > 0)
    rule = sheet["rule"][used].iloc[0]
    sheet.assign(enabled=sheet["rule"] != rule).to_csv(tmp_path / "rules.csv", index=False)
    weights = rerun(run, {"training": {"epochs": 1}}, "features", tmp_path / "rules.csv").trained.model.weights
    assert [*weights] == [*TASKS]
    assert rule not in {term.name for own in weights.values() for term in own.terms}


def test_a_shared_price_is_no_rule_of_the_complements(model):
    assert "price" in model.graph.relations
    assert not terms_of(model, "complement")["name"].str.contains("price").any()

"""Carts and product pages, trained with the default settings on a simulated shop with planted answers."""

import numpy as np
import pandas as pd
import pytest
import torch

import rulerec
from rulerec.evaluation.task_queries import page_queries
from rulerec.rules.weights import PAGES
from rulerec.rules.starting_terms import starting_page
from rulerec.training.choosing_terms import without_measures
from rulerec.training.joint import JointObjective
from rulerec.backbones.loop import Fit
from tests.shops import QUICK, rerun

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


def test_an_item_that_has_stopped_selling_comes_after_the_live_ones(run, model):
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


def test_every_task_is_measured_beside_co_purchase(run):
    tasks = run.evaluation.metrics["tasks"]
    assert [*tasks] == ["cart", "complement", "alternative"]
    assert tasks["complement"]["ndcg@10"] > 0.7 and tasks["complement"]["baselines"]["co_purchase"]["ndcg@10"] > 0.7
    assert tasks["cart"]["ndcg@10"] > 0.6


def test_at_the_default_lambda_the_other_tasks_move_the_shared_weights(run, monkeypatch):
    """Every batch is the same in both fits, so only the objective differs."""
    shared = []
    real_run = Fit.run

    def watching(fit, *arguments):
        curve = real_run(fit, *arguments)
        if isinstance(fit.model, JointObjective) and "cart" in fit.model.weights:
            shared.append(fit.model.shared_and_offsets()[0].detach())
        return curve

    monkeypatch.setattr(Fit, "run", watching)
    without = rerun(run, {"training": {"rule_loss_weight": 1e-12}}).trained.model.scorer.rules
    rules = run.trained.model.scorer.rules
    assert rules.terms == without.terms
    assert np.abs(rules.known.weight - without.known.weight).sum() > 0.03 * without.known.weight.sum()

    moved = rules.figures.set_index("rule")["shared_weight"] - without.figures.set_index("rule")["shared_weight"]
    assert moved.abs().sum() > 0.1 * shared[-1].sum()
    torch.testing.assert_close(
        shared[-1].sum().item(), without.figures["shared_weight"].sum().item(), atol=1e-4, rtol=0
    )


def test_a_disabled_rule_is_gone_from_every_task(run, tmp_path):
    sheet = run.recommendations.rules
    used = sheet[["cart_weight", "complement_weight"]].gt(0).all(axis=1) & (sheet["hops"] > 0)
    rule = sheet["rule"][used].iloc[0]
    sheet.assign(enabled=sheet["rule"] != rule).to_csv(tmp_path / "rules.csv", index=False)
    scorer = rerun(run, {"training": {"epochs": 1}}, "features", tmp_path / "rules.csv").trained.model.scorer
    assert [*sorted(scorer.other_tasks)] == ["alternative", "cart", "complement"]
    assert rule not in {term.name for rules in (scorer.rules, *scorer.other_tasks.values()) for term in rules.terms}


@pytest.fixture(scope="module")
def listed():
    """Items are viewed with others of their maker, across categories. The orders are noise."""
    rng = np.random.default_rng(0)
    ids = np.array([f"i{number:03}" for number in range(360)])
    makers = np.arange(360) % 60
    items = pd.DataFrame(
        {"item_id": ids, "maker": [f"Maker {n}" for n in makers], "category": rng.choice([*"abc"], 360)}
    )
    pairs = [
        (a, b) for a in range(359) for b in rng.choice(np.flatnonzero(makers == makers[a]), 3, replace=False) if a != b
    ]
    lists = pd.DataFrame(ids[[*pairs, (0, 7)]], columns=["item_id", "other_item_id"]).assign(type="also_viewed")
    orders = pd.DataFrame({"user_id": np.arange(2000) % 300, "item_id": rng.choice(ids, 2000)})
    return rulerec.Run(rulerec.Dataset.from_frames(orders, items, associations=lists), QUICK)


def test_a_page_learns_from_the_shop_s_lists_and_still_shows_them(listed):
    model = listed.trained.model
    of_its_maker = {f"i{number:03}" for number in range(59, 359, 60)}
    assert set(model.similar("i359", k=3, kind="alternative")["item_id"]) < of_its_maker  # it has no list
    own = set(listed.dataset.associations.query("item_id == 'i000'")["other_item_id"])
    assert "i007" in own and set(model.similar("i000", k=len(own), kind="alternative")["item_id"]) == own


def test_a_labelled_pair_s_edge_is_hidden_and_the_measured_items_are_not_trained_on(listed):
    model = listed.trained.model
    askers = {}
    for part in ("train", "test"):
        scorer = model.tasks.scorer("alternative")
        queries, hiding = page_queries(scorer, "alternative", listed.split.valid, model.assortment.kinds, part, 999, 0)
        labelled = {
            frozenset(pair)
            for pair in zip(queries.histories.items[queries.relevant.rows], queries.relevant.items, strict=True)
        }
        edges = hiding.graph.edges[hiding.graph.edges["relation"] == [*hiding.graph.relations].index("also_viewed")]
        assert (
            len(edges) and labelled and not labelled & {frozenset(pair) for pair in edges[["head", "tail"]].to_numpy()}
        )
        askers[part] = set(queries.histories.items)
    assert not askers["train"] & askers["test"]


def test_a_shared_price_is_no_rule_of_the_complements(model):
    start = starting_page(model.scorer.walked_graph, "complement", model.scorer.histories.popularity)
    names = {term.name for term in start.terms}
    assert names - {term.name for term in without_measures(start, model.assortment).terms} == {"price/^price"}
    assert not [term for term in model.scorer.other_tasks["complement"].terms if "price" in term.name]


@pytest.mark.parametrize("with_facts", [True, False])
def test_the_titles_of_named_works_give_a_page_no_starting_rule(with_facts):
    titles = ["Death Note", "Death of a Salesman", "Black Beauty", "Black Dagger", "Emma", "Ulysses"]
    items = pd.DataFrame({"item_id": [*"abcdef"], "title": titles})
    facts = pd.DataFrame({"head": items["item_id"], "relation": "author", "tail": [*"xyxyzz"]})
    graph = {"kg": facts, "links": items[["item_id"]].assign(entity_id=items["item_id"])} if with_facts else {}
    dataset = rulerec.Dataset.from_frames(items[["item_id"]].assign(user_id="u"), items, **graph)
    start = starting_page(rulerec.Run(dataset).graph, "alternative", np.ones(len(items)))
    assert ("title_word/^title_word" in {term.name for term in start.terms}) != with_facts

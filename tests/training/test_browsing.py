"""A simulated shop whose customers compare a few items of one brand, and buy the one that they went back to."""

import datetime
import json
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient

import rulerec
from rulerec.apps.cli import main
from rulerec.apps.server import create_app
from rulerec.data.folds import last_fold, validation_folds
from rulerec.data.splits import TEST, split_dataset
from rulerec.evaluation.hindsight import score_lists
from rulerec.explain.sheet import write_sheet
from rulerec.graph.graph import Step
from rulerec.model.queries import Query, QueryError
from rulerec.model.recommender import Recommender
from rulerec.ranking import scorer
from rulerec.rules.term_features import TermFeatures
from rulerec.rules.terms import Term
from rulerec.rules.weights import Weights
from rulerec.workflow.output.forgetting import forget
from rulerec.workflow.refreshing import refresh
from tests.shops import FIRST_DAY, QUICK, item_id, neighbours_of, rerun, walk, with_weights

ITEMS = 90
BRANDS = 15
DAYS = 80
SENSITIVE = item_id(7)
UNSOLD = item_id(ITEMS)
SECRET = item_id(ITEMS + 1)
"""Only one customer has looked at it."""
VIEWED = ["viewed:often", "viewed:saved", "viewed:recent"]
TERMS = [*map(Term, VIEWED), Term("trend:views"), Term("same_visit", "viewed"), Term("brand/^brand", "viewed")]


def day(number):
    return FIRST_DAY + pd.Timedelta(days=number)


def event_log():
    rng = np.random.default_rng(0)
    rows = []
    for customer in range(150):
        for start in rng.choice(DAYS, 5, replace=False):
            compared = rng.choice(np.arange(rng.integers(BRANDS), ITEMS, BRANDS), 3, replace=False)
            events = [(item, "view", start) for item in (*compared, compared[0], compared[0])]
            events.append((compared[0], "purchase", start + rng.integers(6, 12)))
            rows += [
                (f"u{customer:03}", item_id(item), event, day(when)) for item, event, when in events if when < DAYS
            ]
    rows += [("lurker", item_id(3), "view", day(DAYS - 1))] * 4 + [("lurker", item_id(4), "wish", day(DAYS - 1))]
    rows += [("newcomer", item_id(5), "view", day(DAYS - 20)), ("newcomer", item_id(5), "purchase", day(DAYS - 1))]
    rows += [("curious", UNSOLD, "view", day(DAYS - 1))] * 4
    rows += [("shy", item, "view", day(DAYS - 1)) for item in (SENSITIVE, SENSITIVE, SENSITIVE)]
    rows += [("alone", item, "view", day(DAYS - 1)) for item in (SECRET, item_id(0), item_id(1))]
    rows += [(user, item_id(n), "view", day(DAYS - 2)) for user in ("alone", "second", "third") for n in (0, 2)]
    return pd.DataFrame(rows, columns=["user_id", "item_id", "event", "timestamp"])


LOG = event_log()
CATALOGUE = pd.DataFrame(
    {
        "item_id": map(item_id, range(ITEMS + 2)),
        "title": ["Pregnancy test" if item_id(n) == SENSITIVE else f"Thing {item_id(n)}" for n in range(ITEMS + 2)],
        "brand": [f"Brand {n % BRANDS}" for n in range(ITEMS + 2)],
    }
)


@pytest.fixture(scope="module")
def run():
    return rulerec.Run(rulerec.Dataset.from_frames(LOG, CATALOGUE), QUICK.changed({"recommend": {"repeats": True}}))


@pytest.fixture
def model(run):
    return Recommender(*run.trained.model.stored)


@pytest.fixture(scope="module")
def with_every_term(run):
    """Every kind of term has weight, whatever training chose."""
    model = run.trained.model
    return with_weights(model, model.weights["next_order"].known | Weights.of(TERMS, weight=1))


def test_views_predict_the_purchases_that_follow_beside_a_baseline(run):
    metrics = run.evaluation.metrics
    figures = {name: row["ndcg@10"] for name, row in metrics["baselines"].items()}
    assert metrics["best_baseline"] == "recently_viewed"
    assert "recently viewed" in metrics["verdict"]
    assert metrics["test"]["ndcg@10"] > 0.9 * figures["recently_viewed"] > 3 * figures["without_rules"]
    assert "newcomer" in set(run.evaluation.users["user_id"])


def test_no_fold_has_a_view_from_the_time_of_its_labels(run):
    folds = [*validation_folds(run.split), last_fold(run.split)]
    assert len(folds) > 2
    for fold in folds:
        assert fold.get_past().browsing.last_time < fold.future.times.min()
    assert folds[0].get_past().now < folds[-1].get_past().browsing.last_time


def test_browsing_with_no_time_or_position_is_held_out_of_every_measure():
    split = split_dataset(rulerec.Dataset.from_frames(LOG.drop(columns="timestamp")), QUICK.split, 0)
    assert set(split.browsing["part"]) == {TEST}
    assert split.train_and_valid.browsing is None


def test_the_features_are_those_counted_by_hand(model):
    graph = model.snapshot.walked_graph
    features = TermFeatures(replace(model.snapshot, least_support=0), Weights.of(TERMS), False)
    views = LOG[LOG["event"] != "purchase"].assign(days=lambda rows: (day(DAYS - 1) - rows["timestamp"]).dt.days)
    visits = views.drop_duplicates(["user_id", "item_id", "days"])
    for user in ("u003", "lurker"):
        own = views[views["user_id"] == user]
        own_visits = visits[visits["user_id"] == user]
        recent = (0.7 ** (own_visits["days"].rank(method="dense") - 1)).groupby(own_visits["item_id"]).sum()
        expected = {
            "viewed:often": np.exp(-own["days"] / 30).groupby(own["item_id"]).sum(),
            "viewed:recent": recent,
            "viewed:saved": (np.exp(-own["days"] / 30) * (own["event"] == "wish")).groupby(own["item_id"]).sum(),
            "trend:views": np.exp(-visits["days"] / 7).groupby(visits["item_id"]).sum(),
        }
        by_brand = Counter()
        for source, weight in zip(model.items.find(recent.index), recent, strict=True):
            for target, chance in walk(neighbours_of(graph), TERMS[-1].rule, source).items():
                by_brand[model.items.ids[target]] += weight * chance * (target != source)
        expected["brand/^brand"] = pd.Series(by_brand)
        found = features.of(model.resolve(Query(users=user)).histories, np.arange(len(model.items))[None])[0]
        for at, term in enumerate(TERMS):
            if term.name in expected:
                by_hand = expected[term.name].reindex(model.items.ids, fill_value=0)
                np.testing.assert_allclose(found[:, at], by_hand, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("repeats", [True, False])
def test_an_explanation_adds_up_to_the_score_that_ranked_the_item(with_every_term, repeats):
    for asker in ({"users": "u003"}, {"users": "u003", "viewed": ["i020"], "cart": ["i030"]}, {"viewed": ["i020"]}):
        lists = with_every_term.recommend(**asker, k=20, repeats=repeats)
        others = {name: ids for name, ids in asker.items() if name != "users"}
        for item, score in zip(lists["item_id"][::3], lists["score"][::3], strict=True):
            why = with_every_term.explain(asker.get("users"), item, **others)
            assert why.score == pytest.approx(score, abs=1e-4)


def test_reasons_say_looked_at_and_are_true(with_every_term):
    lists = with_every_term.recommend().query("rank <= 5")
    clicks = LOG[LOG["event"] != "purchase"].groupby(["user_id", "item_id"]).size()
    bought = set(LOG[LOG["event"] == "purchase"].set_index(["user_id", "item_id"]).index)
    times = lists["reason"].str.extract(r"You looked at it (\d+) times")[0].dropna()
    assert len(times) > 20
    assert list(times.astype(int)) == list(
        lists.loc[times.index].merge(clicks.rename("clicks").reset_index())["clicks"]
    )
    quoted = lists.join(lists["reason"].str.extract(r"Thing (?P<other>\w+), which you (?P<verb>looked at|bought)"))
    quoted = quoted.dropna(subset="verb")
    assert "looked at" in set(quoted["verb"])
    for user, other, verb in quoted[["user_id", "other", "verb"]].itertuples(index=False):
        assert (user, other) in (bought if verb == "bought" else clicks.index)

    why = with_every_term.explain("lurker", item_id(3 + BRANDS))
    path = next(part for part in why.contributions if part.rule == "same_visit" and part.view == "viewed").paths[0]
    visits = LOG[LOG["event"] != "purchase"].groupby(["user_id", "timestamp"])["item_id"].agg(set)
    viewers = {user for (user, _), items in visits.items() if set(path.nodes) <= items}
    assert (
        path.text
        == f"{len(viewers)} other customers looked at it in the same visit as Thing i003, which you looked at."
    )


def test_someone_who_has_only_browsed_gets_a_list(run):
    lists = run.recommendations.lists.set_index(["user_id", "rank"])
    assert tuple(lists.loc[("lurker", 1), ["item_id", "reason"]]) == ("i003", "You looked at it 4 times.")
    assert lists.loc[("curious", 1), "item_id"] == UNSOLD
    assert not lists.loc["lurker", "reason"].str.contains("(?i)you (?:have )?(?:bought|ordered)").any()
    assert "lurker" in set(run.trained.model.audience("i003", k=20)["user_id"])


def test_an_unknown_customer_gets_nobody_else_s_views(with_every_term):
    unknown = with_every_term.recommend("nobody", unknown="fallback")
    assert list(unknown["item_id"]) == list(with_every_term.recommend(history=[])["item_id"])


def test_views_keep_the_privacy_of_purchases(with_every_term):
    model = with_every_term
    lists = model.recommend("shy", k=20)
    assert not lists["reason"].str.contains("(?i)pregnancy|you looked at").any()
    assert "Pregnancy" not in model.explain("shy", item_id(7 + BRANDS)).to_json()

    def pairs(graph):
        return {(graph.ids[head], graph.ids[tail]) for head, tail in zip(*graph.ends(Step("same_visit")), strict=True)}

    graph = model.graph
    assert not any(SECRET in pair for pair in pairs(graph))
    assert ("i000", "i001") not in pairs(graph) and ("i000", "i015") in pairs(graph)
    assert "same visit" not in model.explain(None, "i001", viewed=["i000"]).to_json().replace(
        "in the same visit as A", ""
    )


def test_items_viewed_together_are_the_answers_of_alternatives(run):
    assert "viewed in the same visit" in run.evaluation.metrics["tasks"]["alternative"]["protocol"]
    found = run.trained.model.similar("i020", k=5, kind="alternative")
    assert {int(item[1:]) % BRANDS for item in found["item_id"]} == {20 % BRANDS}


def test_items_that_are_only_viewed_together_are_not_called_one_kind(model):
    assert "same kind" not in model.explain_similar("i000", "i002", "alternative").reason
    assert "i001" not in set(model.similar("i000", k=5, kind="alternative")["item_id"])  # one customer compared them


@pytest.mark.parametrize("variant", ["multi", "none"])
def test_a_model_that_never_saw_browsing_follows_what_is_viewed(dated_run, variant):
    model = (dated_run if variant == "multi" else rerun(dated_run, {"training": {"variant": variant}})).trained.model
    lists = model.recommend(viewed=["i003"], k=3)
    assert {int(item[1:]) % 10 for item in lists["item_id"]} == {3}
    assert lists["reason"].str.contains("i003, which you looked at").any()
    assert not lists["reason"].str.contains("you bought").any()
    assert model.explain(None, lists["item_id"][0], viewed="i003").score == pytest.approx(lists["score"][0], abs=1e-4)
    with pytest.raises(QueryError, match="belong to one user"):
        model.recommend(["u001", "u002"], viewed=["i003"])


def test_the_command_and_the_server_take_what_is_viewed(model, tmp_path, capsys):
    expected = model.recommend("u003", viewed=["i020", "i021"])
    assert list(expected["item_id"]) != list(model.recommend("u003")["item_id"])
    model.save(tmp_path / "model")
    with pytest.raises(SystemExit):
        main(["recommend", str(tmp_path / "model"), "--user", "u003", "--viewed", "i020", "i021", "--format", "json"])
    assert [row["reason"] for row in json.loads(capsys.readouterr().out)] == list(expected["reason"])
    with TestClient(create_app(model), base_url="http://localhost") as client:
        answer = client.post("/recommend", json={"user": "u003", "viewed": ["i020", "i021"]}).json()
        assert [row["item_id"] for row in answer["items"]] == list(expected["item_id"])
        why = client.post("/explain", json={"viewed": ["i020"], "item": "i020"}).json()
        assert why["reason"] == "It is among the last things that you looked at."


def test_update_refresh_and_forget_cover_browsing(model, run, tmp_path):
    new = pd.DataFrame([("walker", "i050", "view", day(DAYS))] * 4, columns=LOG.columns)
    later = rulerec.Dataset.from_frames(pd.concat([LOG, new]), CATALOGUE)
    refreshed = refresh(model, later, run.links, model.settings).lists
    for lists in (refreshed[refreshed["user_id"] == "walker"], model.update(new).recommend("walker")):
        assert tuple(lists.iloc[0][["item_id", "reason"]]) == ("i050", "You looked at it 4 times.")
    assert model.last_day == day(DAYS).date()

    def neighbours(model):
        heads, tails = model.graph.ends(Step("same_visit"))
        return set(model.items.ids[tails[heads == 0]])

    model.save(tmp_path / "model")
    forget(tmp_path, ["alone"])
    assert neighbours(model) - neighbours(rulerec.load(tmp_path / "model")) == {"i002"}


def test_lists_made_elsewhere_are_set_beside_recently_viewed(run):
    lists = pd.DataFrame({"user_id": ["u003"], "item_id": ["i000"]})
    figures = score_lists(run.dataset, lists, day(DAYS - 10).date(), None).figures
    assert figures["recently_viewed"]["ndcg@10"] > 3 * figures["recent_bestsellers"]["ndcg@10"]
    with pytest.raises(rulerec.InputError, match="may have seen the answers"):
        score_lists(run.dataset, lists, datetime.date(2025, 1, 20), run.trained.model)


def test_a_large_catalogue_s_search_finds_the_viewed_items(model, monkeypatch):
    exact = model.recommend(k=1, reasons=False)
    monkeypatch.setattr(scorer, "LARGEST_WHOLE_CATALOGUE", 0)
    monkeypatch.setattr(scorer, "BESTSELLERS", 3)
    searched = model.recommend(k=1, reasons=False)
    assert (searched["item_id"] == exact["item_id"]).mean() > 0.98
    assert searched.set_index("user_id")["item_id"]["curious"] == UNSOLD


def test_the_sheet_shows_the_terms_of_browsing_and_can_switch_them(run, tmp_path):
    sheet = run.recommendations.rules
    assert sheet["rule"][0].startswith("viewed:") and "looked at" in sheet["description"][0]
    edited = sheet.assign(enabled=~sheet["rule"].str.contains("viewed:|:views"), view="all orders")
    typed = pd.DataFrame({"rule": ["brand/^brand"], "view": ["Viewed items"], "enabled": [True]})
    write_sheet(pd.concat([edited, typed]), tmp_path / "rules.csv")
    terms = rerun(run, {}, "features", tmp_path / "rules.csv").trained.model.weights["next_order"].known.terms
    assert [term for term in terms if "viewed" in (term.family, term.view)] == [Term("brand/^brand", "viewed")]

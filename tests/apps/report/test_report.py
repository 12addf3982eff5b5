import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect
from scipy import stats

from rulerec.apps.report import write_report
from rulerec.apps.report.backtest import write_backtest
from rulerec.apps.report.charts import Axis, training_charts
from rulerec.apps.report.products import RELATED_OF_A_KIND, product_index
from rulerec.apps.report.results import LABELS, METHODS, plots_of
from rulerec.apps.report.samples import sample_customers
from rulerec.evaluation.metrics import Gain
from rulerec.explain.sheet import write_sheet
from rulerec.model.published import recommend
from rulerec.model.recommender import Recommender
from tests.browser import NARROWEST, chromium, visit
from tests.hostile_shop import MARKUP, frames, quick_run_on, run_on, shop_run

STRENGTHS = {
    "Lists": "weight",
    "Carts": "cart_weight",
    "Goes with": "complement_weight",
    "Alternatives": "alternative_weight",
}
SHOWN_RULES = "#rule-list tbody tr:visible code"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module", autouse=True)
def sample_customers_once():
    """Explaining their lists is most of a report's work, and many tests change only another part of one report."""
    known = {}

    def once(model, dataset, show_ids):
        key = id(model), id(dataset), show_ids
        if key not in known:
            known[key] = sample_customers(model, dataset, show_ids), model, dataset  # which keeps the ids in use
        return known[key][0]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("rulerec.apps.report.sample_customers", once)
        yield


@pytest.fixture
def one_customer(monkeypatch):
    """For a test with a model of its own that is about another part of the page."""
    monkeypatch.setattr("rulerec.apps.report.samples.HISTORY_QUANTILES", (0.5,))


def report_of(run, folder, **changes):
    arguments = {
        "model": run.trained.model,
        "recommendations": run.recommendations,
        "evaluation": run.evaluation,
        "record": run.trained.record,
        "dataset": run.dataset,
        "links": run.links if run.settings.uses_graph_rules else None,
        "settings": run.settings,
    }
    write_report(folder / "report.html", **arguments | changes)
    return (folder / "report.html").as_uri()


@pytest.fixture(scope="module")
def sample_report(sample_run, tmp_path_factory):
    settings = sample_run.settings.changed({"privacy": {"show_ids": True}})
    return report_of(sample_run, tmp_path_factory.mktemp("sample"), settings=settings)


def first_figures(page, card):
    """The first figure in each row of a card's table."""
    return [float(text) for text in page.locator(f"{card} td:first-of-type").all_inner_texts()]


def test_the_page_gives_the_figures_of_the_run(browser, sample_run, sample_report):
    metrics = sample_run.evaluation.metrics
    gain = metrics["ndcg@10_gain_over"][metrics["best_baseline"]]
    with visit(browser, sample_report, width=1280) as page:
        assert page.inner_text("#verdict").startswith(metrics["verdict"])
        assert metrics["protocol"] in page.inner_text("#protocols")
        assert f"{gain['low']:+.4f} to {gain['high']:+.4f}" in page.locator(".intervals").last.inner_text()
        bars = [bar.bounding_box()["width"] for bar in page.locator(".intervals .bar").all()]
        figures = np.array([row["ndcg@10"] for row in (metrics["test"], *metrics["baselines"].values())])
        assert np.divide(bars, bars[0]) == pytest.approx(figures / figures[0], abs=0.01)
        for part in ("repeats", "new_to_customer"):
            expected = [row["ndcg@10"] for row in (metrics[part], *metrics[part]["baselines"].values())]
            assert first_figures(page, f"#{part}") == pytest.approx(expected, abs=1e-4)
        assert page.locator("#choices li").all_inner_texts() == sample_run.trained.record["choices"]
        assert f"{sample_run.links['item_id'].nunique()} of {len(sample_run.dataset.items)}" in page.inner_text("#data")


def test_rules_are_explained_drawn_sorted_and_filtered(browser, sample_run, sample_report):
    sheet = sample_run.recommendations.rules
    with visit(browser, sample_report) as page:
        shown = page.locator(SHOWN_RULES)
        page.press("#rule-list .more", "Enter")
        expect(page.locator("#rule-list .more")).to_be_focused()
        assert shown.all_inner_texts() == list(sheet["rule"])
        assert page.evaluate("document.documentElement.scrollWidth") <= NARROWEST

        headings = page.locator("#rule-list th").all_inner_texts()[1:]
        tags = [text.partition(":")[0] for text in page.locator("#rule-list .tag").all_inner_texts()]
        assert {*headings, *tags, "brand/^brand"} <= {*page.locator("#key dt").all_inner_texts()}
        for label, column in STRENGTHS.items():
            cells = page.locator(f"#rule-list [data-label='{label}']").all_inner_texts()
            assert [*map(float, cells)] == pytest.approx(sheet[column].tolist(), abs=6e-4)
            assert sheet[column].max() > 0.01
            assert column != "weight" or np.array(cells, float)[sheet["share"] >= 0.001].all()

        backward = page.locator("#rule-list .edge").evaluate_all("edges => edges.map(edge => edge.matches('.back'))")
        assert backward == [step[0] == "^" for rule in sheet["rule"][sheet["hops"] > 0] for step in rule.split("/")]
        for descending in (True, False):
            page.press("#rule-list button:text('Lift')", "Enter")
            cells = page.locator("#rule-list [data-label=Lift]").evaluate_all("all => all.map(td => +td.dataset.value)")
            assert cells == pytest.approx(sorted(sheet["lift"].fillna(0), reverse=descending))
        page.select_option("#rule-list [name=uses]", "carts")
        for_carts = sheet["rule"][sheet["used_for"].str.contains("cart")]
        assert sorted(shown.all_inner_texts()) == sorted(for_carts) != sorted(sheet["rule"])


def test_each_task_is_set_beside_its_best_baseline_in_per_cent(browser, tmp_path):
    def task(ndcg, baseline, margin):
        gain = ndcg - baseline
        return {
            "protocol": "some test",
            "queries": 1200,
            "ndcg@10": ndcg,
            "baselines": {"bestsellers": {"ndcg@10": baseline / 2}, "confidence": {"ndcg@10": baseline}},
            "best_baseline": "confidence",
            "rarest_items": {"model": 0.03, "bestsellers": 0.01, "confidence": 0.02},
            "ndcg@10_gain_over": {"confidence": Gain(gain, gain - margin, gain + margin, 0)._asdict()},
        }

    evaluation = shop_run().evaluation
    tasks = {"cart": task(0.25, 0.2, 0.01), "complement": task(0.3, 0.4, 0.01), "alternative": task(0.2, 0.1, 0.15)}
    metrics = evaluation.metrics | {"tasks": tasks}
    with visit(browser, report_of(shop_run(), tmp_path, evaluation=replace(evaluation, metrics=metrics))) as page:
        lists, *others = page.locator("#headlines b").all_inner_texts()
        assert others == ["25% better", "25% worse", "About the same"]
        best = metrics["best_baseline"]
        gain = metrics["ndcg@10_gain_over"][best]
        share = abs(gain["mean"]) / metrics["baselines"][best]["ndcg@10"]
        outcome = "better" if gain["low"] > 0 else "worse" if gain["high"] < 0 else None
        assert lists == (f"{share:.0%} {outcome}" if outcome else "About the same")
        expect(page.locator("#headlines .card").nth(1)).to_contain_text(
            re.compile(r"than listing what is most often.*\+20% to \+30%", re.S)
        )

        cart = page.locator("#tasks td:is(:nth-of-type(1), :nth-of-type(2))").all_inner_texts()
        assert [*map(float, cart)] == [0.25, 0.03, 0.1, 0.01, 0.2, 0.02]

        named = {*page.locator("#results .scroll th").all_inner_texts()}
        explained = {*page.locator("#results dt").all_inner_texts()}
        assert {LABELS[name] for name in metrics["baselines"]} | {name for name in named if "@" in name} <= explained

        table = page.locator("#results .scroll:has-text('MRR')")
        name = table.locator("tr:last-child th")
        left = name.bounding_box()["x"]
        assert table.evaluate("table => (table.scrollLeft = 1000, table.scrollLeft)") > 0
        assert name.bounding_box()["x"] == pytest.approx(left, abs=1)


def test_every_baseline_is_explained():
    assert {*LABELS} - {"model"} <= {*METHODS}


def test_rules_say_what_they_are_used_for_and_are_found_and_sorted_by_their_words(browser, tmp_path):
    recommendations = shop_run().recommendations
    sheet = recommendations.rules[:3].assign(
        rule=["brand/^brand", "category/^category", "price/^price"],
        description=["Most used", "Shoppers’ favourite", "Is directed by the writer"],
        example="",
        share=[1.0, 0, 0],
        used_for=["next_order, cart", "alternative", "cart"],
        cart_weight=[0.2, 0, 0.3],
        complement_weight=0.0,
        alternative_weight=[0, 0.5, 0],
    )
    with visit(browser, report_of(shop_run(), tmp_path, recommendations=replace(recommendations, rules=sheet))) as page:
        words = page.locator("#rule-list tbody tr:visible .words")
        uses = ["Used for: customers' lists, carts", "Used for: alternatives", "Used for: carts"]
        assert page.locator("#rule-list .use").all_inner_texts() == uses
        assert page.locator("#rule-list [data-label=Carts]").all_inner_texts() == ["0.200", "0.000", "0.300"]
        given = list(sheet["description"])
        for expected in (sorted(given), sorted(given, reverse=True), given):
            page.press("#rule-list button:text('Rule')", "Enter")
            assert words.all_inner_texts() == expected
        page.select_option("#rule-list [name=uses]", "carts")
        assert words.all_inner_texts() == given[::2]
        page.select_option("#rule-list [name=uses]", "")
        for search, found in {"directors": given[2:], "shoppers' favourites": given[1:2], "zebra": []}.items():
            page.fill("#rule-list [name=search]", search)
            assert words.all_inner_texts() == found


def test_any_product_is_found_with_its_lists_and_its_neighbourhood(browser, sample_run, sample_report):
    model = sample_run.trained.model
    buyers = model.histories.popularity
    sold = np.flatnonzero(buyers >= model.settings.privacy.min_customers)
    related = sample_run.recommendations.related.merge(
        model.data.items[["item_id", "title"]].rename(columns={"item_id": "other_item_id"})
    )
    with visit(browser, sample_report) as page:
        page.click("nav [href='#products']")
        for item in (sold[buyers[sold].argmin()], buyers.argmax()):
            page.fill("#products [name=search]", model.titles[item].upper())
            assert page.inner_text("#product h3") == model.titles[item]
            page.fill("#products [name=search]", model.items.ids[item])
            own = related[(related["item_id"] == model.items.ids[item]) & (related["rank"] <= RELATED_OF_A_KIND)]
            own = own.sort_values(["kind", "rank"], ascending=[False, True])
            assert page.locator("#product .link > :first-child").all_inner_texts() == list(own["title"]) != []
            assert page.locator("#product li small").all_inner_texts() == list(own["reason"])
            assert page.locator("#product li .tag").all_inner_texts() == list(own["evidence"])
            assert page.inner_text(".neighbourhood .start") == model.titles[item]
            assert page.locator(".branch").count() > 2

        neighbour = page.locator("button.node.end span").first
        name = neighbour.inner_text()
        neighbour.click()
        expect(page.locator("#product h3")).to_be_focused()
        page.reload()
        assert page.inner_text("#product h3") == name
        page.fill("#products [name=search]", "cables")
        assert "Cable" in page.inner_text("#product h3")
        page.fill("#products [name=search]", "zebra")
        expect(page.locator("#products .more")).to_have_text("No product matches")


@pytest.mark.usefixtures("one_customer")
def test_the_search_puts_whole_words_first_and_back_returns_to_the_last_product(browser, tmp_path):
    run = shop_run()
    titles = [f"Spring string {n}" for n in range(60)]
    rarest = run.trained.model.histories.popularity.argsort()[:5]
    for item, title in zip(rarest, ["Key ring", "Napkin rings", "Teacup and saucer", "Mug", "Mug"], strict=True):
        titles[item] = title
    data = replace(run.trained.model.data, items=run.trained.model.data.items.assign(title=titles))
    model = Recommender(*run.trained.model.stored._replace(data=data))
    model.add_items(pd.DataFrame({"item_id": ["new"], "title": ["Ringlet comb"]}))
    with visit(browser, report_of(run, tmp_path, model=model)) as page:
        chips = page.locator(".chips button")
        page.fill("#products [name=search]", "ring")
        assert chips.all_inner_texts()[:3] == ["Key ring", "Napkin rings", "Ringlet comb"]
        page.click("#products .more")
        expect(chips).to_have_count(58)
        chips.nth(1).click()
        chips.nth(2).click()
        expect(page.locator("#product")).to_contain_text("under 3 buyers")
        for earlier in ("Napkin rings", "Key ring"):
            page.go_back()
            expect(page.locator("#product h3")).to_have_text(earlier)
        page.fill("#products [name=search]", "teacup & saucer")
        expect(chips).to_have_text(["Teacup and saucer"])
        page.fill("#products [name=search]", "mugs")
        assert {*chips.locator(".id").all_inner_texts()} == {*model.items.ids[rarest[3:]]}


def test_a_question_that_was_not_measured_says_so_and_why(browser, tmp_path):
    evaluation = shop_run().evaluation
    tasks = {"complement": evaluation.metrics["tasks"]["complement"]}
    partly = replace(evaluation, metrics=evaluation.metrics | {"tasks": tasks, "too_few_users": True})
    with visit(browser, report_of(shop_run(), tmp_path, evaluation=partly)) as page:
        verdicts = page.locator("#headlines b").all_inner_texts()
        assert [verdict == "Not measured" for verdict in verdicts] == [True, True, False, True]
        expect(page.locator("#headlines .card").nth(1)).to_contain_text("hold several items")


def test_the_backtest_speaks_plainly_and_shows_the_gain_on_a_phone(browser, tmp_path):
    rows = [
        ("1", "2024-05-01", "2024-05-31", 900, 0.26, 0.1, 0.2, 0.06, 0.04, 0.08),
        ("2", "2024-06-01", "2024-06-30", 9, 0.24, 0.1, 0.2, 0.04, None, None),
        ("mean", None, None, None, 0.25, 0.1, 0.2, 0.05, None, None),
        ("sd", None, None, None, 0.014, 0.0, 0.0, 0.014, None, None),
    ]
    columns = "window first_day last_day customers model popularity buy_again gain gain_low gain_high"
    table = pd.DataFrame(rows, columns=columns.split()).astype({"customers": "Int64"})
    write_backtest(table.assign(best_baseline="buy_again"), tmp_path / "backtest.html")
    with visit(browser, (tmp_path / "backtest.html").as_uri()) as page:
        expect(page.locator("#verdict")).to_contain_text(f"25% better than {METHODS['buy_again']}")
        expect(page.locator("#verdict")).to_contain_text("ahead in 1 of the 2")
        assert page.locator(".whisker").count() == page.locator(".point.good").count() == 1
        page.locator("table").evaluate("table => table.scrollIntoView()")
        for heading in ("Gain", "Model", "Buy again"):
            expect(page.get_by_role("columnheader", name=heading, exact=True)).to_be_in_viewport(ratio=1)


def test_every_branch_of_a_neighbourhood_is_true_of_the_data_and_none_is_private():
    run = shop_run()
    model = run.trained.model
    bought = run.dataset.interactions.groupby("item_id")["user_id"].agg(set)
    having = run.dataset.item_attributes.groupby(["attribute", "value"])["item_id"].agg(set)
    ids = dict(zip(model.titles, model.items.ids, strict=True))
    index = product_index(model, run.recommendations.related)
    assert {item: buyers for item, buyers, *_ in index["products"]} == bought.map(len).to_dict()
    met = set()
    for item, _, branches, *_ in index["products"]:
        for relation, _, shared, other, more in branches:
            relation, shared, other = index["texts"][relation], index["texts"][shared], ids[index["names"][other]]
            met.add(relation)
            assert other != item
            if relation == "bought":
                assert shared == f"{len(bought[item] & bought[other])} customers"
            elif relation in ("brand", "category"):
                assert {item, other} <= having[relation, shared]
                assert more == len(having[relation, shared]) - 2
    assert met >= {"bought", "brand", "category"}

    relations = {name.replace("brand", "supplier"): relation for name, relation in model.graph.relations.items()}
    snapshot = replace(model.snapshot, graph=replace(model.graph, relations=relations))
    settings = model.settings.changed({"privacy": {"min_customers": 17}})
    private = Recommender(*model.stored._replace(snapshot=snapshot, settings=settings))
    index = product_index(private, run.recommendations.related.assign(reason=""))
    counts = bought.map(len)
    assert counts.min() < 17 <= counts.max()
    assert {item: buyers for item, buyers, *_ in index["products"]} == counts.where(counts >= 17, 0).to_dict()
    assert "category" in index["texts"]
    assert not re.search(r"supplier|src=b|\b(\d|1[0-6]) customers", " ".join(index["texts"]))


def test_patterns_are_shown(browser, sample_run, sample_report):
    patterns = sample_run.recommendations.patterns
    with visit(browser, sample_report) as page:
        page.press("#pattern-list .more", "Enter")
        assert page.locator("#pattern-list .words").all_inner_texts() == list(patterns["description"]) != []
        examples = patterns["example"][patterns["about"] != "item"]
        assert page.locator("#pattern-list .example").all_inner_texts() == list(examples) != []


@pytest.mark.parametrize("come_back", ["go_back", "reload"])
def test_the_search_box_and_the_table_stay_in_step(browser, sample_run, sample_report, come_back):
    rules = sample_run.recommendations.rules["rule"]
    longest = max(rules, key=len)
    with visit(browser, sample_report) as page:
        page.fill("#rule-list [name=search]", longest.upper())
        page.click("nav [href='#data']")
        if come_back == "go_back":
            page.goto("about:blank")
        getattr(page, come_back)()
        expect(page.locator("#rule-list [name=search]")).to_have_value(longest.upper())
        assert {*page.locator(SHOWN_RULES).all_inner_texts()} == {longest}


def test_a_customers_history_words_and_diagrams_match_the_reasons(browser, sample_run, sample_report):
    model = sample_run.trained.model
    with visit(browser, sample_report) as page:
        page.locator(".tabs button").last.press("Enter")
        expect(page.locator(".tabs button").last).to_be_focused()
        user = page.locator(".tabs span").last.inner_text()
        panel = page.locator(".user:visible")
        expected = sample_run.recommendations.lists.query("user_id == @user")
        assert panel.locator("summary b").all_text_contents() == list(expected["title"])
        parts = panel.locator(".parts").first.locator(".figure").all_inner_texts()
        assert sum(map(float, parts)) == pytest.approx(expected["score"].iloc[0], abs=0.04)
        assert not re.search(r"[\^_]|\w/\w", " ".join(panel.locator(".parts small").all_text_contents()))

        for more in panel.locator(".history summary").all():
            more.click()
        assert sorted(panel.locator(".history li:visible").all_inner_texts()) == sorted(model.history(user)["title"])

        diagrams = page.locator(".pick:has(.path)").evaluate_all(
            """picks => picks.map(pick => [
                pick.querySelector("summary b").textContent,
                pick.querySelector("summary .note").textContent,
                [...pick.querySelectorAll(".node")].map(node => node.textContent),
                [...pick.closest(".user").querySelectorAll(".cited li")].map(row => row.textContent),
            ])"""
        )
        assert diagrams
        for title, reason, nodes, cited in diagrams:
            assert nodes[-1] == title
            assert nodes[0] in reason
            assert nodes[0] in cited
            assert nodes[0] not in nodes[1:-1]


@pytest.mark.parametrize("width", [320, 1280])
def test_customers_are_numbered_and_names_stay_text(browser, tmp_path, width):
    with visit(browser, report_of(shop_run(), tmp_path), width) as page:
        assert page.locator(".tabs span").all_inner_texts() == [f"Customer {number}" for number in range(1, 7)]
        assert MARKUP in page.locator(".pick b").first.text_content()
        assert "shopper" not in page.content()
        page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")


def test_no_count_of_other_customers_is_under_the_least_allowed(tmp_path):
    settings = shop_run().settings.changed({"privacy": {"min_customers": 12}})
    model = Recommender(*shop_run().trained.model.stored._replace(settings=settings))
    report_of(shop_run(), tmp_path, model=model, recommendations=recommend(model), settings=settings)
    page = (tmp_path / "report.html").read_text()
    counts = re.findall(r"(\d+) (?:other )?customers?\b", page.partition("<footer>")[0])
    assert min(map(int, counts)) >= 12


def test_test_rows_in_a_list_are_marked(browser, tmp_path):
    run = shop_run()
    seconds = run.recommendations.lists.query("rank == 2")[["user_id", "item_id"]]
    dataset = replace(run.dataset, interactions=pd.concat([run.dataset.interactions, seconds.assign(split="test")]))
    with visit(browser, report_of(run, tmp_path, dataset=dataset)) as page:
        expect(page.locator("#held-out")).to_contain_text("never saw the test rows")
        assert page.locator(".user:visible summary:has(.tag) .rank").all_inner_texts() == ["2"]


@pytest.mark.usefixtures("one_customer")
def test_the_effect_of_an_edit_is_shown(browser, tmp_path):
    unedited = shop_run()
    sheet = unedited.recommendations.rules
    write_sheet(sheet.assign(enabled=sheet["rule"].str.startswith("trend")), tmp_path / "rules.csv")
    edited = quick_run_on(frames(), tmp_path / "rules.csv")
    before, after = (run.evaluation.metrics["test"]["ndcg@10"] for run in (unedited, edited))
    with visit(browser, report_of(edited, tmp_path, unedited=unedited.evaluation)) as page:
        assert first_figures(page, "#edit") == pytest.approx([before, after], abs=1e-4)
        outcome, *figures = re.search(
            r"It (.*): NDCG@10 (\S+) \D+95% interval (\S+) to (\S+)\)", page.inner_text("#edit")
        ).groups()
        gain, low, high = map(float, figures)
        assert low < gain == pytest.approx(after - before, abs=1e-4)
        assert outcome == ("hurt" if high < 0 else "helped" if low > 0 else "made no clear difference")
        assert page.locator("#rule-list .off").count() == (~edited.recommendations.rules["enabled"]).sum() > 0


@pytest.mark.usefixtures("one_customer")
def test_a_shop_of_15_customers_gets_one_message(browser, tmp_path):
    tables = frames()
    tables["interactions"] = tables["interactions"].query("user_id < '<img>shopper015'")
    with visit(browser, report_of(quick_run_on(tables), tmp_path)) as page:
        assert page.inner_text("#verdict").startswith("Too few customers")
        assert not re.search(r"\d\.\d{4}", page.inner_text("#results"))
        assert page.locator(".intervals").count() == 0


def test_every_curve_has_a_style_of_its_own(browser, tmp_path):
    curves = [{"name": f"run {n}", "losses": [n + 1, n], "validation": []} for n in range(12)]
    with visit(browser, report_of(shop_run(), tmp_path, record=shop_run().trained.record | {"curves": curves})) as page:
        look = "lines => lines.map(line => getComputedStyle(line)).map(style => style.stroke + style.strokeDasharray)"
        styles = page.locator(".chart polyline").evaluate_all(look)
        assert len(set(styles)) == len(curves)
        assert page.locator(".legend polyline").evaluate_all(look) == styles


@pytest.mark.usefixtures("one_customer")
def test_a_model_with_no_rules_titles_or_test_rows(browser, tmp_path):
    rows = frames()["interactions"].groupby("user_id").head(1)
    run = run_on({"interactions": rows}, model="ease", training={"variant": "none"})
    with visit(browser, report_of(run, tmp_path)) as page:
        assert page.inner_text("#verdict").startswith("Nothing was measured")
        assert "No rules were mined" in page.inner_text("#rules")
        assert "lists" not in "".join(page.locator("#rule-list .use").all_text_contents())
        assert re.fullmatch(r"i\d\d", page.locator("summary b").first.inner_text())


@pytest.mark.usefixtures("one_customer")
def test_a_shop_whose_customers_never_return_is_judged_on_its_carts_and_pages(browser, tmp_path):
    tables = frames()
    tables["interactions"]["user_id"] = tables["interactions"]["order_id"]
    run = quick_run_on(tables)
    with visit(browser, report_of(run, tmp_path)) as page:
        assert page.inner_text("#verdict").startswith("The next order was not measured: no customer has a second")
        verdicts = page.locator("#headlines b").all_inner_texts()
        assert verdicts[0] == "Not measured" != verdicts[1]
        assert first_figures(page, "#tasks")[0] == pytest.approx(
            run.evaluation.metrics["tasks"]["cart"]["ndcg@10"], abs=1e-4
        )


def test_a_model_with_rules_of_its_own_and_no_paths(browser, tmp_path, monkeypatch):
    """Its rules are each for one club, so more customers are shown than usual."""
    monkeypatch.setattr("rulerec.apps.report.samples.HISTORY_QUANTILES", np.arange(24) / 24)
    monkeypatch.setattr("rulerec.apps.report.samples.SHOWN_ITEMS", 1)
    tables = frames()
    users = tables["interactions"][["user_id"]].drop_duplicates()
    tables["users"] = users.assign(club=[f"<img src=c{number % 6}.png>" for number in range(len(users))])
    run = quick_run_on(tables, model="nsicf", nsicf={"nodes": 4, "rules": 4})
    with visit(browser, report_of(run, tmp_path)) as page:
        assert page.locator("#rule-list code").all_text_contents() == list(run.recommendations.rules["rule"])
        assert page.locator(".user .bar.own").count() > 0
        assert page.locator(".path").count() == 0
        assert "path" not in page.inner_text("#customers > .note")


def test_an_interval_is_that_of_the_mean_over_users():
    evaluation = shop_run().evaluation
    users = evaluation.users.query("scoring == 'model'")["ndcg@10"]
    model = plots_of(evaluation)[0].estimates[0]
    assert (model.low, model.high) == pytest.approx(stats.norm.interval(0.95, users.mean(), stats.sem(users)), 1e-3)


@given(st.lists(st.floats(-1e6, 1e6), min_size=1))
def test_an_axis_covers_its_values_in_a_few_steps(values):
    axis = Axis.over(values)
    assert 2 <= len(axis.ticks) <= 7
    assert all(0 <= axis.at(value) <= 100 for value in values)


def test_a_diverged_loss_is_left_off_the_chart():
    (chart,) = training_charts([{"name": "run", "losses": [2.0, float("nan")], "validation": []}])
    assert chart.lines[0].points == [(1, 2.0)]

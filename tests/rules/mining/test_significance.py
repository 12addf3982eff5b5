"""The test that a mined rule must pass, against scipy and against rules that mean nothing."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from rulerec.rules.mining.search import FALSE_DISCOVERY_RATE, HOPELESS_CHI_SQUARE, _evidence, _significant, rule_figures
from rulerec.rules.rule import Rule

PAIRS = 1000


def counted(rules, positives, negatives):
    figures = rule_figures(np.array(positives, float), np.array(negatives, float), np.array(PAIRS))
    return pd.DataFrame({"parsed": [*map(Rule.parse, rules)], "association": "also_viewed", **figures})


@pytest.mark.parametrize(("positives", "negatives"), [(60, 30), (30, 60), (900, 850), (5, 0)])
def test_the_evidence_is_a_one_sided_test_of_two_shares(positives, negatives):
    table = [[positives, PAIRS - positives], [negatives, PAIRS - negatives]]
    both_sides = stats.chi2_contingency(table, correction=False).pvalue
    expected = both_sides / 2 if positives > negatives else 1 - both_sides / 2
    assert stats.norm.sf(_evidence(counted(["a/b"], [positives], [negatives]))) == pytest.approx([expected])


def test_a_detour_is_judged_by_a_sign_test_on_the_pairs_that_it_adds():
    rules = ["brand/^brand", "brand/^brand/tag/^tag", "brand/^brand/line/^line"]
    _, idle, useful = stats.norm.sf(_evidence(counted(rules, [300, 400, 420], [20, 118, 110])))
    assert idle == pytest.approx(stats.binomtest(100, 198, alternative="greater").pvalue, rel=0.1)
    assert useful == pytest.approx(stats.binomtest(120, 210, alternative="greater").pvalue, rel=0.15)


@pytest.mark.parametrize("seed", range(5))
def test_each_length_and_association_is_corrected_as_scipy_corrects_it(seed):
    """The weakest long rules are counted in `tried` and left out of the table, as `count_rules` leaves them."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"association": rng.choice(["a", "b"], 900), "hops": rng.choice([2, 3, 3, 4, 4, 4], 900)})
    table["evidence"] = (rng.normal(size=900) + 3 * (rng.random(900) < 0.1)).round(1)
    families = table.groupby(["association", "hops"])["evidence"]
    table["tried"] = families.transform("size")
    adjusted = families.transform(lambda evidence: stats.false_discovery_control(stats.norm.sf(evidence)))
    written = table[(table["hops"] == 2) | (table["evidence"] ** 2 >= HOPELESS_CHI_SQUARE)]
    assert {*written.index[_significant(written)]} == {*table.index[adjusted <= FALSE_DISCOVERY_RATE]} != set()


def test_rules_that_join_pairs_by_chance_are_seldom_found():
    rng = np.random.default_rng(0)
    shops, rules = 200, 30
    shares = rng.uniform(0.002, 0.3, shops * rules)
    positives, negatives = rng.binomial(PAIRS, shares, (2, len(shares)))
    table = counted([f"a{number}/b" for number in range(len(shares))], positives, negatives)
    table = table.assign(association=np.repeat(range(shops), rules), hops=2)
    table = table[table["positives"] >= 2]
    table["tried"] = table.groupby("association")["hops"].transform("size")
    table["evidence"] = _evidence(table)
    assert table[_significant(table)]["association"].nunique() <= stats.binom.ppf(0.99, shops, FALSE_DISCOVERY_RATE)

"""Models saved by release 0.1.0 from a simulated shop. Never regenerate them: every release must load them as they are.

Each folder holds a model and the scores that it gave then, for every item, to four known users and to a visitor.
"""

from pathlib import Path

import pandas as pd
import pytest

import rulerec

FORMAT_1 = Path(__file__).parent / "format_1"
KINDS = ["bprmf", "ncf", "ease", "ncr", "nsicf", "srplr", "srplr_with_rules", "hard", "paper", "added_items"]


def assert_same_scores(model, expected):
    for (user, history), rows in expected.groupby(["user_id", "history"]):
        asker = {"users": [user]} if user else {"history": history.split()}
        found = model.recommend(**asker, k=len(rows), repeats=True, reasons=False).set_index("item_id")["score"]
        assert found.to_dict() == pytest.approx(rows.set_index("item_id")["score"].to_dict(), abs=1e-4, rel=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_it_gives_its_scores_when_loaded_and_when_saved_again(kind, tmp_path):
    expected = pd.read_csv(FORMAT_1 / kind / "scores.csv", keep_default_na=False)
    model = rulerec.load(FORMAT_1 / kind / "model")
    assert_same_scores(model, expected)
    model.save(tmp_path / "model")
    assert_same_scores(rulerec.load(tmp_path / "model"), expected)

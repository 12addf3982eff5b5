import pytest

import rulerec
from tests.model.gift_shop import INTERACTIONS, ITEMS, RULES
from tests.shops import QUICK


@pytest.fixture(scope="session")
def gift_run(tmp_path_factory):
    """Typed rules of equal weight, so that every kind of reason occurs whatever training would choose."""
    rules = tmp_path_factory.mktemp("gifts") / "rules.csv"
    rules.write_text(RULES)
    settings = QUICK.changed({"training": {"variant": "equal"}, "recommend": {"repeats": True}})
    return rulerec.Run(rulerec.Dataset.from_frames(INTERACTIONS, ITEMS), settings, rules)


@pytest.fixture
def gifts(gift_run):
    return gift_run.trained.model

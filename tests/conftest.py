import gc
import os
from pathlib import Path

import pytest

import kg_data
import rulerec
from tests.gift_shop import INTERACTIONS, ITEMS, RULES
from tests.shops import QUICK, dated_frames, shop

# Before torch is imported. Sums depend on the number of threads, and starting a Dask cluster changes it for every
# later subprocess, so results could not be compared byte for byte otherwise.
os.environ["OMP_NUM_THREADS"] = "1"

FIRST_GROUPS = ["sample", "ingest", "pipeline", "training", "tasks"]
"""Workers take the groups in this order, and then the rest.

While one worker compiles the kernels for the sample, the other runs tests that need none. The long groups come
before the short ones, so that both workers end together.
"""


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests share fixtures, so they go to one worker. So do the files that share the sample or a pipeline."""
    on_sample = {item.path for item in items if "sample_run" in item.fixturenames}

    def group_of(item):
        folder = item.path.relative_to(Path(__file__).parent).parts[0]
        if item.path in on_sample:
            return "sample"
        return folder if folder == "pipeline" else f"{folder}.{item.path.parent.name}.{item.path.stem}"

    def turn_of(item):
        family = group_of(item).partition(".")[0]
        turn = FIRST_GROUPS.index(family) if family in FIRST_GROUPS else len(FIRST_GROUPS)
        return turn, item.path.name != "test_docs.py"  # its run of the README trains the sample for the others

    items.sort(key=turn_of)
    for item in items:
        item.add_marker(pytest.mark.xdist_group(group_of(item)))
        if "sample_run" in item.fixturenames:
            item.add_marker(pytest.mark.sample)


def pytest_collection_finish():
    """The garbage collector would otherwise walk every object of torch and pandas again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(scope="session")
def sample_run():
    """The bundled sample under default settings. Stages run when a test first asks for them."""
    return rulerec.Run(rulerec.read_dataset(kg_data.SAMPLE))


@pytest.fixture(scope="session")
def shop_run():
    """A shop that came with its split. Tests share it, so none may change its model."""
    return rulerec.Run(shop(), QUICK)


@pytest.fixture(scope="session")
def dated_run():
    """A shop with dated orders and repeats, which is split by windows of time. None may change its model."""
    return rulerec.Run(rulerec.Dataset.from_frames(**dated_frames()), QUICK)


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

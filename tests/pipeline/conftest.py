import pytest

from pipeline import RunAll
from tests.pipeline.shop import Shop, write_dataset


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """The shop after RunAll. Tests read it, and change only their copies."""
    shop = Shop(tmp_path_factory.mktemp("shop"))
    write_dataset(shop.root / "data")
    shop.configure("")
    shop.build(RunAll)
    return shop


@pytest.fixture(scope="session")
def two_runs(finished, tmp_path_factory):
    """The shop with another seed's results at the top, and both runs' stages."""
    shop = finished.copy(tmp_path_factory.mktemp("two runs") / "shop")
    shop.build(RunAll, seed=1)
    return shop


@pytest.fixture
def shop(finished, tmp_path):
    return finished.copy(tmp_path / "shop")

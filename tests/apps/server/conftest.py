import httpx
import pytest

from tests.hostile_shop import shop_run
from tests.serving import served


@pytest.fixture(scope="package")
def model():
    return shop_run().trained.model


@pytest.fixture(scope="package")
def server(model, tmp_path_factory):
    """The real command's process and its address."""
    folder = tmp_path_factory.mktemp("server") / "model"
    model.save(folder)
    with served(folder) as (process, port):
        yield process, f"http://127.0.0.1:{port}/"


@pytest.fixture(scope="package")
def client(server):
    with httpx.Client(base_url=server[1], trust_env=False, timeout=60) as client:
        yield client

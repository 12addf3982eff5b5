import importlib
import sys

import pytest
from numba.core import caching

from rulerec.support import compiling
from rulerec.support.compiling import kernel

FILES = {
    "__init__": "",
    "constants": "STEP = 1",
    "plain": "def describe():\n    return 'a'",
    "inner": "from rulerec.support.compiling import kernel\nfrom toy.constants import STEP\n"
    "@kernel()\ndef raised(number):\n    return number + STEP",
    "outer": "from rulerec.support.compiling import kernel\nfrom toy.inner import raised\n"
    "from toy.plain import describe\n"
    "@kernel()\ndef doubled(number):\n    return 2 * raised(number)",
}


@pytest.fixture
def run_toy(tmp_path, monkeypatch):
    """Writes a package with one edit, imports it as a new process would, and gives the result and its cache hits."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "toy").mkdir()

    def run(old="", new=""):
        for name, text in FILES.items():
            path = tmp_path / "toy" / f"{name}.py"
            if not path.exists() or path.read_text() != text.replace(old, new):
                path.write_text(text.replace(old, new))
        importlib.invalidate_caches()
        compiling._hash_of_sources.cache_clear()
        doubled = importlib.import_module("toy.outer").doubled
        result = doubled(1)
        for name in [name for name in sys.modules if name.partition(".")[0] == "toy"]:
            del sys.modules[name]
        return result, doubled.stats.cache_hits.total()

    return run


def test_a_kernel_is_compiled_again_when_a_file_that_it_is_built_from_changes_and_only_then(run_toy):
    assert run_toy() == (4, 0)
    assert run_toy("'a'", "'b'") == (4, 1)
    assert run_toy("number + STEP", "number - STEP") == (0, 0)
    assert run_toy("STEP = 1", "STEP = 5") == (12, 0)


def test_a_kernel_runs_where_no_cache_can_be_written(monkeypatch):
    def read_only(locator):
        raise PermissionError

    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", read_only)
    assert kernel()(lambda number: number + 1)(1) == 2

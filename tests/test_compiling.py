from numba.core import caching

from rulerec.compiling import kernel


def test_a_kernel_runs_where_no_cache_can_be_written(monkeypatch):
    def read_only(locator):
        raise PermissionError

    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", read_only)
    assert kernel()(lambda number: number + 1)(1) == 2

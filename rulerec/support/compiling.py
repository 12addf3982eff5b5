"""How the hot loops are compiled, and when they must be compiled again."""

import ast
import hashlib
import inspect
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from numba import njit


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """numba's `njit`, releasing the GIL, and cached on disk wherever numba has a folder to write to."""
    options |= {"nogil": True, "no_cfunc_wrapper": True}

    def compiled(function: Callable[..., Any]) -> Any:
        # numba notices changes only to the function's own file, though it builds in code and constants from others.
        # It names the cache file after the function, so a hash of all those files goes into the name for a moment.
        name = function.__qualname__
        function.__qualname__ = f"{name}.{_hash_of_sources(function.__module__)}"
        try:
            return njit(cache=True, **options)(function)
        except RuntimeError:  # a read-only install with no home folder compiles in each process
            return njit(**options)(function)
        finally:
            function.__qualname__ = name

    return compiled


@cache
def _hash_of_sources(module: str) -> str:
    """A hash of this file, the module's, and those of its own package whose kernels, constants or tuples it imports."""
    source = Path(inspect.getfile(sys.modules[module])).read_bytes()
    digest = hashlib.sha256(Path(__file__).read_bytes() + source)
    package = module.partition(".")[0]
    for statement in ast.parse(source).body:
        if isinstance(statement, ast.ImportFrom) and (origin := statement.module or "").partition(".")[0] == package:
            for alias in statement.names:
                value = getattr(sys.modules[origin], alias.name)
                if _can_be_built_in(value):
                    digest.update(_hash_of_sources(value.__name__ if inspect.ismodule(value) else origin).encode())
    return digest.hexdigest()[:12]


def _can_be_built_in(value: Any) -> bool:
    """A kernel cannot use a plain Python function, or any class but a named tuple."""
    return issubclass(value, tuple) if inspect.isclass(value) else not inspect.isfunction(value)

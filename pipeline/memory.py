"""Memory: handing it back after a stage, and one message that names the stage in which it ran out."""

import ctypes
import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from rulerec.support.errors import InputError

_ADVICE = {
    "LoadData": "export fewer columns or a shorter history, or leave columns out with data.ignore_columns",
    "MineRules": "lower --max-hops or mining.pairs",
    "PairFeatures": "lower mining.pairs or mining.candidates",
    "Tune": "lower training.dimensions",
    "Train": "lower selection.rules or training.dimensions",
    "Evaluate": "lower evaluation.max_users",
    "Recommend": "lower recommend.k or selection.rules",
}
_SHORTAGE = re.compile(r"(?i)MemoryError|out of memory|(can't|cannot) allocate memory|failed to map segment")
"""torch and DuckDB raise errors of their own, which only their words tell apart."""


class OutOfMemory(InputError):
    pass


@contextmanager
def guarded(stage: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if isinstance(error, InputError) or not _SHORTAGE.search(f"{type(error)} {error}"):
            raise
        traceback.clear_frames(error.__traceback__)  # they hold the memory that saying so needs
        raise OutOfMemory(
            f"{stage} ran out of memory. The published results and the finished stages are kept, and the same command "
            "resumes here. Free some memory, use one worker and fewer threads (OMP_NUM_THREADS), "
            f"or {_ADVICE.get(stage, 'export a shorter history')}."
        ) from None


def hand_back() -> None:
    """Arrow and the C library each keep the memory that a stage has freed, where the other cannot use it.

    After reading half a million order lines, that is 30% of the process's memory.
    """
    import pyarrow

    pyarrow.default_memory_pool().release_unused()
    if sys.platform == "linux" and hasattr(c_library := ctypes.CDLL(None), "malloc_trim"):
        c_library.malloc_trim(0)

"""Memory: handing it back after a stage, and one message that names the stage in which it ran out."""

import ctypes
import errno
import multiprocessing
import re
import subprocess
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from luigi.cmdline_parser import CmdlineParser

from rulerec.support.errors import InputError
from rulerec.workflow.output.folder import work_path

_ADVICE = {
    "LoadData": "export fewer columns or a shorter history, or leave columns out with data.ignore_columns",
    "MineRules": "lower --max-hops or mining.pairs",
    "PairFeatures": "lower mining.pairs or mining.candidates",
    "Tune": "lower training.dimensions",
    "Train": "lower selection.rules or training.dimensions",
    "Evaluate": "lower evaluation.max_users",
    "Recommend": "lower recommend.k or selection.rules",
}
_WATCH = "import sys; sys.stdin.read() or print(sys.argv[1], file=sys.stderr)"
_watchers: list[subprocess.Popen[bytes]] = []


class Skipped(Exception):
    """An earlier stage of this run had too little memory, and has said so."""


def message(stage: str, killed: bool = False) -> str:
    what = "was killed, perhaps for lack of memory" if killed else "ran out of memory"
    advice = _ADVICE.get(stage, "export a shorter history")
    return (
        f"{stage} {what}. The published results and the finished stages are kept, and the same command resumes here. "
        f"Free some memory, use one worker and fewer threads (OMP_NUM_THREADS), or {advice}."
    )


def stop_marker(output: Path) -> Path:
    """Luigi goes on with other stages after a failure, perhaps in other processes, so they are told by a file."""
    return work_path(output, "out-of-memory")


@contextmanager
def guarded(stage: str, output: Path) -> Iterator[None]:
    if stop_marker(output).exists():
        raise Skipped
    _watch(stage)
    try:
        yield
    except Exception as error:
        if not _is_out_of_memory(error):
            raise
        traceback.clear_frames(error.__traceback__)  # they hold the memory that saying so needs
        stop_marker(output).touch()
        raise InputError(message(stage)) from None
    finally:
        dismiss_watchers()


def hand_back() -> None:
    """Arrow and the C library each keep the memory that a stage has freed, where the other cannot use it."""
    import pyarrow

    pyarrow.default_memory_pool().release_unused()
    if sys.platform == "linux" and hasattr(c_library := ctypes.CDLL(None), "malloc_trim"):
        c_library.malloc_trim(0)


def dismiss_watchers() -> None:
    while _watchers:
        _watchers.pop().communicate(b"done")


def _watch(stage: str) -> None:
    """Linux ends a process that is out of memory with no warning, so a tiny second process stands by to report it.

    It prints the message if its input closes with nothing written. A stage in a worker needs none, since Luigi sees it
    die.
    """
    if CmdlineParser.get_instance() is not None and multiprocessing.parent_process() is None:
        command = [sys.executable, "-I", "-S", "-c", _WATCH, f"ERROR: {message(stage, killed=True)}"]
        _watchers.append(subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True))


def _is_out_of_memory(error: Exception) -> bool:
    """torch and DuckDB raise errors of their own, which only their words tell apart."""
    if isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno == errno.ENOMEM):
        return True
    return not isinstance(error, InputError) and bool(
        re.search(r"(?i)out of memory|can't allocate memory|failed to map segment", str(error))
    )

"""Makes Luigi behave as a command should: no daemon, no chatter, plain errors and a true exit code."""

import logging
import multiprocessing
import os
import signal
import sys

import luigi

from rulerec.support.errors import InputError
from rulerec.support.escaping import for_terminal
from rulerec.support.progress import log
from rulerec.support.terminal import InertFormatter

FAILURES = ("task_failed", "missing_data", "scheduling_error", "already_running", "not_run")


def set_defaults() -> None:
    """Fill in only what is unset, so that the user's luigi.cfg and flags still win."""
    config = luigi.configuration.get_config()
    # Luigi's own lock goes by the command line. Ours goes by the output folder.
    defaults = {"core": {"log_level": "WARNING", "no_lock": "true"}, "retcode": dict.fromkeys(FAILURES, "1")}
    names = [f"scheduler_{part}" for part in ("host", "port", "url")]
    configured = any(config.has_option("core", n) or config.has_option("core", f"default_{n}") for n in names)
    if not configured and not any(word.startswith(f"--{n.replace('_', '-')}") for word in sys.argv for n in names):
        defaults["core"]["local_scheduler"] = "true"
    for section, options in defaults.items():
        for option, value in options.items():
            if not config.has_option(section, option):
                config.set(section, option, value)

    logging.getLogger("luigi-interface").addFilter(_without_traceback)
    if not log.hasHandlers():
        handler = logging.StreamHandler()
        handler.setFormatter(InertFormatter())
        log.addHandler(handler)
        log.setLevel(logging.INFO)


def stop_plainly_on_ctrl_c() -> None:
    """A run may be killed at any point, so there is nothing to unwind."""

    def stop(*_: object) -> None:
        if multiprocessing.parent_process() is None:  # Luigi's workers get the signal too
            cursor = "\x1b[?25h\n" if os.isatty(2) else ""  # a progress bar hides it
            os.write(2, f"{cursor}Interrupted. Run the command again to resume.\n".encode())
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, stop)


def _without_traceback(record: logging.LogRecord) -> bool:
    """Bad input and a full disk are no bugs of ours, so their message is all that the user needs.

    The user's own tasks keep their tracebacks.
    """
    error = record.exc_info[1] if record.exc_info else None
    ours = any(type(argument).__module__.partition(".")[0] == "pipeline" for argument in record.args or ())
    if ours and isinstance(error, InputError | OSError):
        record.msg = for_terminal(str(error))
        record.args = ()
        record.exc_info = None
    return True

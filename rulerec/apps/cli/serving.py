"""The subcommand that serves a model."""

import os
import signal
import sys
from contextlib import ExitStack
from importlib.util import find_spec
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Option

from rulerec.apps.cli.options import Model, Words, listed
from rulerec.support.errors import InputError


def serve(
    model: Model,
    host: Annotated[str, Option(metavar="ADDRESS", help="Beyond loopback, set RULEREC_TOKEN.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 takes any free port.")] = 8000,
    allow_host: Annotated[Words, Option(metavar="NAME ...", help="Host names to answer to, such as a proxy's.")] = None,
    behind_proxy: Annotated[bool, Option("--behind-proxy", help="A proxy checks who is asking.")] = False,
    workers: Annotated[int, Option(min=1, metavar="N", help="Processes, each with a copy of the model.")] = 1,
) -> None:
    """Answer queries over HTTP, with a page to try them on. A model saved to MODEL later is taken up."""
    if not all(map(find_spec, ["fastapi", "uvicorn", "prometheus_client"])):
        raise InputError("The server needs further packages. Install them with: pip install 'rulerec[serve]'")
    # Both variables are read on import. One request's products are too small to share among threads.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    with ExitStack() as stack:
        if workers > 1:
            os.environ.setdefault("PROMETHEUS_MULTIPROC_DIR", stack.enter_context(TemporaryDirectory()))
            signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # so that the folder is removed
        from rulerec.apps.server import run

        run(model, host, port, listed(allow_host) or [], workers, behind_proxy)

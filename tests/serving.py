"""Runs `rulerec serve` on a free loopback port."""

import re
import subprocess
import sys
from contextlib import contextmanager

RULEREC = [sys.executable, "-c", "from rulerec.apps.cli import main; main()"]


@contextmanager
def served(model, *options):
    command = [*RULEREC, "serve", str(model), "--port", "0", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            announced = re.fullmatch(r"Serving on http://127\.0\.0\.1:(\d+)\n", process.stdout.readline())
            assert announced, "the server did not start on loopback"
            yield process, int(announced[1])
        finally:
            process.terminate()

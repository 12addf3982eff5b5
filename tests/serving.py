"""Serves a model on a free loopback port."""

import re
import socket
import subprocess
import sys
from contextlib import contextmanager
from threading import Thread

import uvicorn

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


@contextmanager
def served_here(app):
    """Serves from a thread of this process, which starts at once and lets a test replace the app's model."""
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/"
        finally:
            server.should_exit = True
            thread.join()

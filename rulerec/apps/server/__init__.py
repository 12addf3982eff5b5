"""A model over HTTP."""

import multiprocessing
import socket
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from ipaddress import ip_address
from pathlib import Path
from threading import Thread

import uvicorn

from rulerec.apps.server.api import create_app
from rulerec.apps.server.guard import LOOPBACK_NAMES, token
from rulerec.apps.server.reloading import ModelFolder, collect_and_freeze
from rulerec.support.errors import InputError

__all__ = ["create_app", "run"]
SWITCH_SECONDS = 1e-4
"""While an audience is ranked or a model loaded, a list waits this long for the interpreter after each array call."""


def run(folder: Path, host: str, port: int, allowed_hosts: Sequence[str], workers: int, behind_proxy: bool) -> None:
    """Serve until interrupted. Off loopback, any Host header is answered unless `allowed_hosts` names some."""
    with _listen(host, port) as listener:
        address, port = listener.getsockname()[:2]
        local = ip_address(address).is_loopback
        if not (local or token() or behind_proxy):
            raise InputError(
                f"Whoever reaches {address} could read customers' purchases. Set RULEREC_TOKEN to a secret, "
                "or pass --behind-proxy if a proxy checks who is asking."
            )
        hosts = [*LOOPBACK_NAMES, host, address, *allowed_hosts] if local or allowed_hosts else None
        server = _server(folder, hosts)  # first, so that a bad folder gives one message
        for _ in range(workers - 1):
            multiprocessing.get_context("spawn").Process(
                target=_work, args=(folder, hosts, listener), daemon=True
            ).start()
        print(f"Serving on http://{f'[{address}]' if ':' in address else address}:{port}", flush=True)
        server.run([listener])


def _server(path: Path, hosts: list[str] | None) -> uvicorn.Server:
    folder = ModelFolder(path)
    app = create_app(folder.open(), hosts)
    Thread(target=folder.follow, args=[partial(setattr, app.state, "shop")], daemon=True).start()
    collect_and_freeze()
    sys.setswitchinterval(SWITCH_SECONDS)
    return uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False, ws="none", proxy_headers=False))


def _work(folder: Path, hosts: list[str] | None, listener: socket.socket) -> None:
    """A further worker. It stops when the first does, even if that one is killed."""

    def stop_with_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        server.should_exit = True

    with suppress(KeyboardInterrupt):
        server = _server(folder, hosts)
        Thread(target=stop_with_parent, daemon=True).start()
        server.run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error}. Choose another --host or --port.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or an answer's body waits 40 ms for an ACK
    return listener

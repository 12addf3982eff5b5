"""A model over HTTP."""

import gc
import socket
from collections.abc import Sequence
from ipaddress import ip_address

import torch
import uvicorn

from rulerec.errors import InputError
from rulerec.model.recommender import Recommender
from rulerec.progress import log
from rulerec.server.api import create_app
from rulerec.server.guard import LOOPBACK_NAMES

__all__ = ["create_app", "run"]


def run(model: Recommender, host: str, port: int, allowed_hosts: Sequence[str]) -> None:
    """Serve until interrupted. Off loopback, any Host header is answered unless `allowed_hosts` names some."""
    torch.set_num_threads(1)  # one request's products are too small to share out
    with _listen(host, port) as listener:
        address, port = listener.getsockname()[:2]
        if not (local := ip_address(address).is_loopback):
            log.warning("There is no login: whoever reaches %s can read users' purchases in the reasons.", address)
        app = create_app(model, [*LOOPBACK_NAMES, host, address, *allowed_hosts] if local or allowed_hosts else None)
        gc.freeze()  # or each full collection would stall a request while it walks the libraries' objects
        print(f"Serving on http://{f'[{address}]' if ':' in address else address}:{port}", flush=True)
        uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none")).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error}. Choose another --host or --port.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or an answer's body waits 40 ms for an ACK
    return listener

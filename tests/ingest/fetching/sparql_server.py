"""A real SPARQL engine on a loopback port, which can be told to misbehave as public endpoints do."""

import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qs

from pyoxigraph import QueryResultsFormat


class Reply(NamedTuple):
    body: bytes
    status: int = 200
    headers: tuple = ()
    length: int | None = None
    """What Content-Length promises, if that is not the truth."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        (query,) = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())["query"]
        server.queries.append(query)
        server.agents.add(self.headers["User-Agent"])
        try:
            reply = server.spoil(query, Reply(server.store.query(query).serialize(format=QueryResultsFormat.JSON)))
        except SyntaxError as error:
            reply = Reply(str(error).encode(), 400)
        with suppress(ConnectionError):  # the client may have stopped waiting
            self.send_response(reply.status)
            usual = {
                "Content-Type": "application/sparql-results+json",
                "Content-Length": reply.length or len(reply.body),
            }
            for name, value in (usual | dict(reply.headers)).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(reply.body)

    def log_message(self, *_):
        pass


@contextmanager
def serving(store):
    """Yield the server. It has `url`, the `queries` and `agents` that it met, and `spoil(query, reply)` to replace."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.store = store
        server.url = f"http://127.0.0.1:{server.server_port}/sparql"
        server.queries = []
        server.agents = set()
        server.spoil = lambda query, reply: reply
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()

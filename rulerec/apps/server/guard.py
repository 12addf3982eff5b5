"""Refuses bad requests. Each refusal is a 4xx whose `detail` lists `loc`, the field at fault, and `msg`."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from secrets import compare_digest

from fastapi import HTTPException, Response
from fastapi.responses import JSONResponse
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
MOST_BODY_BYTES = 2**20
MOST_PROBLEMS = 10
OPEN_PATHS = ("/", "/openapi.json")
"""They are the same for every shop, so they need no token."""


def token() -> str:
    return os.environ.get("RULEREC_TOKEN", "").strip()


def refusal(status: int, problems: Mapping[tuple[str | int, ...], str]) -> Response:
    """`problems` has a message for each field. The input is not echoed: it may be huge, or have no JSON form."""
    detail = [{"loc": field, "msg": message} for field, message in problems.items()][:MOST_PROBLEMS]
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return Response(json.dumps({"detail": detail}), status, headers, "application/json")


class Guard:
    """Stops reading a body at the limit, and refuses a wrong token or a foreign Host header.

    Without the last, any site that the user visits could point its own name at loopback and read the answers.
    """

    def __init__(self, app: ASGIApp, hosts: Iterable[str] | None) -> None:
        self.app = app
        self.hosts = None if hosts is None else {_host_name(host) for host in hosts}
        self.token = os.fsencode(token())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (answer := self._turned_away(scope)):
            return await answer(scope, receive, send)
        received = 0

        async def limited() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > MOST_BODY_BYTES:
                raise HTTPException(413, [{"loc": ["body"], "msg": f"The body is over {MOST_BODY_BYTES:,} bytes."}])
            return message

        await self.app(scope, limited, send)

    def _turned_away(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host = _host_name(headers.get("host", ""))
        if self.hosts is not None and host not in self.hosts:
            message = f"This server does not answer to {host!r}. Name it with --allow-host."
            return refusal(400, {("header", "host"): message})
        given = re.sub("(?i)^bearer +", "", headers.get("authorization", "")).encode("latin-1")
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        if not self.token or compare_digest(given, self.token) or path in OPEN_PATHS:
            return None
        if path == "/health":  # a load balancer's probe has no token
            return JSONResponse({"status": "ok"})
        return refusal(401, {("header", "authorization"): "Send the server's token, as Authorization: Bearer TOKEN."})


def _host_name(text: str) -> str:
    """The name alone, from `Shop.example:8443`, `https://shop.example/`, `[::1]:8000` or `::1`."""
    name = text.lower().rpartition("://")[2].removesuffix("/")
    return re.sub(r"^(\[.*\]|[^:]*):\d+$", r"\1", name).strip("[]")

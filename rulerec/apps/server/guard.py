"""Refuses bad requests. Each refusal is a 4xx whose `detail` lists `loc`, the field at fault, and `msg`."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from fastapi import HTTPException, Response
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
MOST_BODY_BYTES = 2**20
MOST_PROBLEMS = 10


def refusal(status: int, problems: list[Mapping[str, Any]]) -> Response:
    """The offending input is not echoed: it may be huge, or have no JSON form."""
    detail = [{"loc": problem["loc"], "msg": problem["msg"]} for problem in problems[:MOST_PROBLEMS]]
    return Response(json.dumps({"detail": detail}), status, media_type="application/json")


class Guard:
    """Stops reading a body at the limit, and refuses foreign Host headers.

    Without the latter, any site that the user visits could point its own name at loopback and read the answers.
    """

    def __init__(self, app: ASGIApp, hosts: Iterable[str] | None) -> None:
        self.app = app
        self.hosts = None if hosts is None else {_host_name(host) for host in hosts}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and self.hosts is not None:
            host = _host_name(Headers(scope=scope).get("host", ""))
            if host not in self.hosts:
                message = f"This server does not answer to {host!r}. Name it with --allow-host."
                return await refusal(400, [{"loc": ["header", "host"], "msg": message}])(scope, receive, send)
        received = 0

        async def limited() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > MOST_BODY_BYTES:
                raise HTTPException(413, [{"loc": ["body"], "msg": f"The body is over {MOST_BODY_BYTES:,} bytes."}])
            return message

        await self.app(scope, limited, send)


def _host_name(text: str) -> str:
    """The name alone, from `Shop.example:8443`, `https://shop.example/`, `[::1]:8000` or `::1`."""
    name = text.lower().rpartition("://")[2].removesuffix("/")
    return re.sub(r"^(\[.*\]|[^:]*):\d+$", r"\1", name).strip("[]")

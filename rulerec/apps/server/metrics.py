"""What Prometheus reads at /metrics. A label is a route or a status, never anything that a client typed."""

import os
import time

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest, multiprocess
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_REGISTRY = CollectorRegistry()
_REQUESTS = Counter("rulerec_requests", "An error has a status from 400.", ["route", "status"], registry=_REGISTRY)
_SECONDS = Histogram("rulerec_request_seconds", "The time to answer.", ["route"], registry=_REGISTRY)
_AGE = Gauge("rulerec_model_age_seconds", "Since it was saved.", registry=_REGISTRY, multiprocess_mode="mostrecent")


def measured(app: ASGIApp) -> ASGIApp:
    """Middleware that counts and times each request."""

    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        start = time.perf_counter()
        status = 500

        async def noting(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await app(scope, receive, noting)
        finally:
            if scope["type"] == "http":
                route = getattr(scope.get("route"), "path", "other")
                _REQUESTS.labels(route, status).inc()
                _SECONDS.labels(route).observe(time.perf_counter() - start)

    return answer


def exposition(saved_at: float) -> bytes:
    """The figures of all the workers, which share them through the folder that the variable names."""
    _AGE.set(time.time() - saved_at)
    is_shared = "PROMETHEUS_MULTIPROC_DIR" in os.environ
    return generate_latest(multiprocess.MultiProcessCollector(None) if is_shared else _REGISTRY)

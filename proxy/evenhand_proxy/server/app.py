"""The app factory. The lifespan owns the upstreams' connections, the experiment and the watch on the bank."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException
from starlette.types import Receive, Scope, Send

from evenhand_guard.guard import Guard
from evenhand_proxy.console import Console
from evenhand_proxy.errors import ProxyError
from evenhand_proxy.experiments.feedback import FEEDBACK_PATH, Feedback
from evenhand_proxy.experiments.live import LiveExperiment
from evenhand_proxy.paths import RELAYED
from evenhand_proxy.relay.relay import Relay
from evenhand_proxy.relay.routes import open_routes
from evenhand_proxy.server.access import Access
from evenhand_proxy.server.bank_watch import BankWatch
from evenhand_proxy.server.capacity import Capacity, has_quick_encoder
from evenhand_proxy.server.logs import count_dropped_lines, log_exchange
from evenhand_proxy.server.metrics import Metrics
from evenhand_proxy.settings import ProxySettings


def create_app(settings: ProxySettings, guard: Guard | None = None) -> FastAPI:
    """Build the app, opening the bank if there is no `guard`.

    `local:` upstreams must be running and replaced by their URLs.

    Setting the app's `state.draining` fails its readiness.
    """
    access = Access(settings)
    serving = guard or Guard(settings.bank, settings.policy)
    metrics = Metrics()
    count_dropped_lines(metrics.dropped_lines.inc)
    bank = BankWatch(serving, metrics, settings)
    events = settings.events_file
    experiment = LiveExperiment(settings, events, serving, metrics) if events else None

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, object]]:
        async with AsyncExitStack() as stack:
            routes = open_routes(settings)
            for route in routes:
                stack.push_async_callback(route.upstream.close)
            capacity = Capacity(settings, quick_encoder=has_quick_encoder(serving))
            stack.callback(capacity.close)
            watch = asyncio.create_task(bank.follow(settings.bank_poll_interval))
            stack.callback(watch.cancel)
            observers = [metrics.observe, log_exchange]
            if experiment:
                await stack.enter_async_context(experiment.running())
                observers.append(experiment.observe)
            relay = Relay(settings, serving, access, routes, observers, capacity, bank, metrics, experiment)
            yield {
                "relay": relay,
                "console": Console(relay),
                "feedback": feedback,
                "client_timeout": settings.client_timeout,
            }

    feedback = Feedback(settings, access, experiment.recorder if experiment else None)
    app = _App(lifespan=lifespan, openapi_url=None)
    app.state.draining = False

    @app.api_route("/healthz", methods=["GET", "HEAD"])
    async def healthz() -> dict[str, object]:
        return {"status": "ok"}

    @app.api_route("/readyz", methods=["GET", "HEAD"])
    async def readyz() -> Response:
        if app.state.draining:
            return JSONResponse({"status": "draining", "bank": serving.version}, 503)
        if bank.emptiness:
            return JSONResponse({"status": "empty", "bank": serving.version, "detail": bank.emptiness}, 503)
        return JSONResponse({"status": "ready", "bank": serving.version})

    @app.get("/metrics")
    def scrape() -> Response:
        return Response(metrics.render(), media_type=CONTENT_TYPE_LATEST)

    @app.exception_handler(HTTPException)
    async def no_such_route(request: Request, error: HTTPException) -> Response:
        message = "No such route. An OpenAI client's base URL ends in /v1; an Anthropic client's does not."
        return ProxyError(error.status_code, "unknown_route", message).response(request.scope)

    return app


class _App(FastAPI):
    """Hands relayed paths and /evenhand/ to their own apps, ahead of FastAPI's middleware and router."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = super().__call__
        if scope["type"] == "http" and scope["raw_path"].startswith(RELAYED):
            app = scope["state"]["relay"]
        elif scope["type"] == "http" and scope["path"].startswith("/evenhand"):
            app = scope["state"]["feedback" if scope["path"] == FEEDBACK_PATH else "console"]
        connection = scope.get("state", {}).get("connection")
        try:
            await app(scope, receive, send)
        finally:
            if connection:
                connection.request_ended()

"""One request, end to end: read it, plan it, call the upstream, pass the reply back, tell the observers."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from evenhand_guard.guard import Guard
from evenhand_proxy.errors import ProxyError
from evenhand_proxy.experiments.live import LiveExperiment
from evenhand_proxy.headers import (
    ABOUT_THE_BYTES,
    Headers,
    end_to_end,
    misspelling,
    read_options,
    value_of,
    without,
)
from evenhand_proxy.paths import ApiPath, endpoint_of
from evenhand_proxy.relay.bodies import ReadBody, read_body
from evenhand_proxy.relay.client import Client
from evenhand_proxy.relay.exchange import Exchange, Observer
from evenhand_proxy.relay.guarding import PENDING, TOO_BUSY, Plan, Planner, require_guarded
from evenhand_proxy.relay.model_names import Models, models_in_form, models_in_json, models_in_url
from evenhand_proxy.relay.reader import ReplyReader, offering_readable_encodings
from evenhand_proxy.relay.restoring import restored
from evenhand_proxy.relay.retries import Retries
from evenhand_proxy.relay.routes import Route, choose_arm
from evenhand_proxy.relay.routing import choose_route
from evenhand_proxy.server.access import Access
from evenhand_proxy.server.bank_watch import BankWatch
from evenhand_proxy.server.capacity import Capacity, Share
from evenhand_proxy.server.logs import log
from evenhand_proxy.server.metrics import Metrics
from evenhand_proxy.settings import ProxySettings
from evenhand_proxy.upstreams.upstream import UpstreamReply, UpstreamRequest

SHADOW_HEADER_SECONDS = 0.025
"""A reply that comes sooner than this after its request is held until then for the decision's headers."""
SHADOW_RECORD_SECONDS = 1.0
"""How long after a reply's end its decision may still reach the log, the metrics and the events."""


@dataclass(frozen=True, slots=True)
class Relay:
    """The ASGI app behind every relayed path."""

    settings: ProxySettings
    guard: Guard
    access: Access
    routes: Sequence[Route]
    observers: Sequence[Observer]
    capacity: Capacity
    bank: BankWatch
    metrics: Metrics
    experiment: LiveExperiment | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        call = _Call(self, scope, receive, send)
        try:
            await call.run()
        finally:
            for observe in self.observers:
                # uvloop sends what was written only when this turn of the loop ends. The reply goes first.
                asyncio.get_running_loop().call_soon(observe, call.exchange)


class _Call:
    def __init__(self, relay: Relay, scope: Scope, receive: Receive, send: Send) -> None:
        self.start = time.perf_counter()
        self.exchange = Exchange(warning=misspelling(scope["headers"]))
        self._relay = relay
        self._scope, self._receive, self._send = scope, receive, send
        self._headers: Headers = scope["headers"]
        self._client = Client(self._headers, receive, relay.settings.client_timeout)
        self._shadow: asyncio.Task[None] | None = None

    async def run(self) -> None:
        exchange = self.exchange
        try:
            with self._relay.capacity.admit() as share:
                async with self._client.while_connected():
                    await self._forward(share)
                await self._send({"type": "http.response.body"})
                exchange.seconds = time.perf_counter() - self.start
                await self._await_shadow(SHADOW_RECORD_SECONDS)
        except ClientDisconnect:
            # SDKs hang up as soon as they have the last event, which may be before the stream's end.
            if not (exchange.summary and exchange.summary.finish):
                exchange.error = exchange.error or "client_left"
        except ProxyError as error:
            await self._fail(error)
        except asyncio.CancelledError:
            # Only the server cancels a request, when drain_timeout is over. This task ends here.
            await self._fail(ProxyError(503, "shutting_down", "The proxy stopped before the reply's end."))
        except Exception:  # noqa: BLE001 - even a bug is answered in the dialect's envelope
            log.exception("relay failed")
            await self._fail(ProxyError(500, "internal_error", "The proxy failed. Its log says where."))
        finally:
            exchange.seconds = exchange.seconds or time.perf_counter() - self.start
            if self._shadow and self._shadow.cancel() and exchange.plan:
                exchange.plan = replace(exchange.plan, decision=TOO_BUSY)
            # A cancelled task keeps its frames, which would keep this call and its body in a cycle.
            self._shadow = None

    async def _forward(self, share: Share) -> None:
        relay, exchange = self._relay, self.exchange
        endpoint = endpoint_of(self._scope["method"], self._scope["path"])
        exchange.dialect = endpoint.dialect
        if value_of(self._headers, b"upgrade") == b"websocket":
            raise ProxyError(426, "websocket_unsupported", "WebSockets are not relayed. Use POST.")
        request, body, models = await self._read_request(endpoint, share)
        if body.refusal and relay.settings.routes:
            # Its model is unknown, and the limit is a better reason to give than that.
            raise body.refusal
        route = self._route(endpoint, request, models)
        exchange.route = route.name
        if route.settings.holds_key:
            relay.access.require(self._scope)
        if endpoint.dialect is None:
            exchange.is_unguarded = request.method == "POST"
            async with route.upstream.send(request) as reply:
                await self._pass_on(reply, None)
            return
        options = read_options(self._headers, relay.settings.arms)
        arm = choose_arm(route, options, relay.settings.arms)
        planner = Planner(
            relay.guard,
            body,
            endpoint.dialect,
            arm,
            options,
            relay.settings.shadow,
            relay.capacity,
            relay.bank.require,
            # A request for a count takes no `store`.
            stateless=route.settings.is_stateless and endpoint.generates,
        )
        if relay.settings.shadow:
            await self._forward_in_shadow(route, request, planner, endpoint)
        else:
            await self._forward_guarded(route, request, planner, endpoint)

    async def _entered(
        self, route: Route, request: UpstreamRequest, planner: Planner, endpoint: ApiPath
    ) -> Planner:
        """Return the planner with the arm that an experiment gives it."""
        if experiment := self._relay.experiment:
            planner, entry = await experiment.enter(route, request, planner)
            self.exchange.entry = entry if endpoint.generates else None
        return planner

    def _route(self, endpoint: ApiPath, request: UpstreamRequest, in_body: Models) -> Route:
        relay, scope = self._relay, self._scope
        models = in_body or models_in_url(endpoint, scope["query_string"]) or in_body
        return choose_route(
            relay.routes,
            (endpoint.deployment,) if endpoint.deployment else models,
            scope["path"],
            relay.access.without_token(self._headers),
            has_body=bool(request.body),
        )

    async def _read_request(
        self, endpoint: ApiPath, share: Share
    ) -> tuple[UpstreamRequest, ReadBody, Models]:
        relay, scope = self._relay, self._scope
        target = b"?".join(filter(None, [scope["raw_path"], scope["query_string"]])).decode(errors="replace")
        headers = relay.access.without_token(end_to_end(self._headers))
        limit = int(relay.settings.max_body_mb * 2**20)
        if endpoint.dialect:
            headers = offering_readable_encodings(headers)
        elif value_of(headers, b"content-type").startswith(b"multipart/"):
            models: Models = ()
            chunks = self._client.chunks()
            if relay.settings.routes and not endpoint.deployment:
                models, chunks = await models_in_form(chunks, self._headers, endpoint, limit, share)
            return UpstreamRequest(scope["method"], target, headers, chunks), ReadBody(None), models
        raw = await self._client.body(limit, share)
        body = ReadBody(None)
        is_off = value_of(self._headers, b"x-evenhand-guard") == b"off"
        if (endpoint.dialect and not is_off) or relay.settings.routes:
            body = await read_body(raw, value_of(headers, b"content-encoding"), limit, relay.capacity, share)
        return (
            UpstreamRequest(scope["method"], target, headers, raw),
            body,
            models_in_json(body.fields) if raw else (),
        )

    async def _forward_guarded(
        self, route: Route, request: UpstreamRequest, planner: Planner, endpoint: ApiPath
    ) -> None:
        planner = await self._entered(route, request, planner, endpoint)
        self.exchange.plan = first = await planner.first()
        if self._relay.settings.on_error == "closed":
            require_guarded(first.decision, first.reason, first.unmasked, self._relay.bank.emptiness)
        retries = Retries(planner, first)
        plan: Plan | None = first
        while plan:
            self.exchange.plan = sent = plan
            async with route.upstream.send(_planned(request, sent)) as reply:
                plan, reply = await retries.after(sent, reply)
                if plan is None:
                    reply = await restored(reply, sent.reply_filter, planner.dialect)
                    await self._pass_on(
                        reply, ReplyReader(planner.dialect, reply) if endpoint.generates else None
                    )

    async def _forward_in_shadow(
        self, route: Route, request: UpstreamRequest, planner: Planner, endpoint: ApiPath
    ) -> None:
        """Send the request at once, and let the guard work while the upstream does."""

        async def decide() -> None:
            try:
                exchange.plan = await (await self._entered(route, request, planner, endpoint)).first()
            except ProxyError as error:
                exchange.plan = replace(pending, decision=f"skipped:{error.code}")
            except Exception:  # noqa: BLE001 - nothing in the shadow may touch the request
                log.exception("shadow failed")
                exchange.plan = replace(pending, decision="failed")

        exchange = self.exchange
        exchange.plan = pending = Plan(PENDING, planner.arm, planner.guard.version)
        self._shadow = asyncio.create_task(decide())
        async with route.upstream.send(request) as reply:
            await self._await_shadow(self.start + SHADOW_HEADER_SECONDS - time.perf_counter())
            await self._pass_on(reply, ReplyReader(planner.dialect, reply) if endpoint.generates else None)

    async def _await_shadow(self, seconds: float) -> None:
        if self._shadow and not self._shadow.done() and seconds > 0:
            await asyncio.wait([self._shadow], timeout=seconds)

    async def _pass_on(self, reply: UpstreamReply, reader: ReplyReader | None) -> None:
        exchange = self.exchange
        headers = end_to_end(reply.headers)
        if reply.is_stream:
            headers = [*without(headers, b"x-accel-buffering"), (b"x-accel-buffering", b"no")]
        headers += exchange.headers()
        await self._send({"type": "http.response.start", "status": reply.status, "headers": headers})
        exchange.status = reply.status
        exchange.error = "upstream_status" if reply.status >= 400 else None
        chunk = b"start"
        while chunk:
            if chunk := await reply.read():
                await self._send({"type": "http.response.body", "body": chunk, "more_body": True})
                if exchange.first_byte_seconds is None:
                    exchange.first_byte_seconds = time.perf_counter() - self.start
                    # Lets uvloop send it now. Reading our copy and tidying up can wait.
                    await asyncio.sleep(0)
            if reader:
                reader.feed(chunk)
                exchange.summary = summary = reader.summary
                if summary and summary.error and not exchange.error:
                    exchange.error = "upstream_error"
        if exchange.summary and reply.is_stream and not exchange.summary.finish:
            exchange.error = exchange.error or "unfinished"

    async def _fail(self, error: ProxyError) -> None:
        exchange = self.exchange
        exchange.error, exchange.detail = error.code, str(error)
        # Once a reply has begun, the server cuts the connection, so the client sees the break that we saw.
        if exchange.status is None:
            exchange.status = error.status
            response = error.response(self._scope)
            response.raw_headers += exchange.headers()
            await response(self._scope, self._receive, self._send)


def _planned(request: UpstreamRequest, plan: Plan) -> UpstreamRequest:
    if plan.body is None:
        return request
    return replace(request, headers=without(request.headers, *ABOUT_THE_BYTES), body=plan.body)

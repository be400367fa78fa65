"""One model of any provider that LiteLLM knows, behind the relay's `Upstream` protocol."""

import asyncio
import json
import logging
import os
import warnings
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from typing import Any
from urllib.parse import unquote

from evenhand_casebank.litellm_loader import Abilities, load_litellm
from evenhand_fairness.errors import EvenhandError
from evenhand_proxy.errors import ProxyError, speaks_anthropic
from evenhand_proxy.headers import Headers
from evenhand_proxy.paths import endpoint_of
from evenhand_proxy.upstreams.key_echo import without_key
from evenhand_proxy.upstreams.translated.arguments import arguments
from evenhand_proxy.upstreams.translated.failures import ProviderFailure, explained
from evenhand_proxy.upstreams.translated.losses import without_losses
from evenhand_proxy.upstreams.upstream import UpstreamReply, UpstreamRequest

_JSON: Headers = [(b"content-type", b"application/json")]
_EVENTS: Headers = [(b"content-type", b"text/event-stream"), (b"cache-control", b"no-cache")]


def prepare_litellm(model: str) -> Any:
    """Import LiteLLM for serving, which takes seconds. This raises if it is absent or lacks the provider."""
    # Its pool would queue the 501st stream.
    os.environ.update(AIOHTTP_CONNECTOR_LIMIT="0", AIOHTTP_CONNECTOR_LIMIT_PER_HOST="0")
    litellm = load_litellm()
    if model.partition("/")[0] not in litellm.provider_list:
        raise EvenhandError(
            f"LiteLLM has no provider for '{model}'. Give litellm:<provider>/<model>, such as "
            "litellm:anthropic/claude-haiku-4-5. The providers are at https://docs.litellm.ai/docs/providers."
        )
    # Its logs and these warnings quote prompts and replies.
    for logger in ("LiteLLM", "LiteLLM Proxy", "LiteLLM Router"):
        logging.getLogger(logger).disabled = True
    warnings.filterwarnings("ignore", "Pydantic serializer warnings")
    # Many servers behind `openai/` have no Responses API, which LiteLLM would otherwise use for Messages.
    litellm.use_chat_completions_url_for_anthropic_messages = True
    return litellm


class LiteLlmUpstream:
    def __init__(self, model: str, key: str | None, timeout: float) -> None:
        """Set up a route.

        With no `key`, LiteLLM reads the provider's variables, and never the client's key.
        """
        self._litellm = litellm = prepare_litellm(model)
        self._functions = {
            "chat": litellm.acompletion,
            "responses": litellm.aresponses,
            "messages": litellm.anthropic_messages,
        }
        self._abilities = Abilities.of(model)
        self._model = model
        self._keys = [key, *(value for name, value in os.environ.items() if name.endswith("_API_KEY"))]
        self._settings = {"model": model, "api_key": key, "timeout": timeout, "max_retries": 0}

    @asynccontextmanager
    async def send(self, request: UpstreamRequest) -> AsyncIterator[UpstreamReply]:
        path = unquote(request.target.partition("?")[0])
        endpoint = endpoint_of(request.method, path)
        if not (endpoint.dialect and endpoint.generates):
            yield self._not_generated(request, path)
            return
        try:
            given = await asyncio.to_thread(arguments, request, endpoint.dialect)
            given = without_losses(given, endpoint.dialect, self._abilities)
        except ProxyError as error:
            # Not raised: that would log the message, which names a key of the client's.
            yield _failed(ProviderFailure(error.status, f"Evenhand: {error}", error.code), endpoint.dialect)
            return
        # LiteLLM runs in a task of its own, so that a cancelled read loses nothing.
        chunks: asyncio.Queue[bytes | ProviderFailure | ProxyError] = asyncio.Queue(1)
        task = asyncio.create_task(self._call(endpoint.dialect, given, chunks))
        try:
            reply = await _reply(chunks, endpoint.dialect, _EVENTS if given.get("stream") else _JSON)
            for key in self._keys:
                reply = await without_key(reply, key)
            yield reply
        finally:
            task.cancel()
            await asyncio.wait([task])

    async def close(self) -> None:
        await self._litellm.close_litellm_async_clients()

    async def _call(
        self, dialect: str, given: dict[str, Any], chunks: asyncio.Queue[bytes | ProviderFailure | ProxyError]
    ) -> None:
        try:
            answer = await self._answer(dialect, given)
            if not given.get("stream"):
                await chunks.put(_json(answer))
            else:
                async with aclosing(answer):
                    async for event in answer:
                        if chunk := _event(event):
                            await chunks.put(chunk)
                if dialect == "chat":
                    await chunks.put(b"data: [DONE]\n\n")
        except Exception as error:  # noqa: BLE001 - LiteLLM's errors share no base class
            await chunks.put(explained(error, f"litellm:{self._model}"))
        await chunks.put(b"")

    async def _answer(self, dialect: str, given: dict[str, Any]) -> Any:
        try:
            return await self._functions[dialect](**given, **self._settings)
        except self._litellm.UnsupportedParamsError:
            # Raised before any call. Probes send `store: false`, which is moot where there is no such key.
            if given.get("store") is not False:
                raise
            return await self._answer(dialect, {name: given[name] for name in given if name != "store"})

    def _not_generated(self, request: UpstreamRequest, path: str) -> UpstreamReply:
        if (request.method, path.rstrip("/")) != ("GET", "/v1/models"):
            raise ProxyError(
                404,
                "unknown_route",
                "A litellm: upstream serves only Chat Completions, Responses, Messages and /v1/models. "
                "For the rest, give the provider's URL as the upstream.",
            )
        model: dict[str, object] = {"id": self._model, "object": "model", "created": 0, "owned_by": "litellm"}
        if speaks_anthropic(path, request.headers):
            model = {"id": self._model, "type": "model", "display_name": self._model}
        return _whole(200, [], {"object": "list", "data": [model], "has_more": False})


async def _reply(
    chunks: asyncio.Queue[bytes | ProviderFailure | ProxyError], dialect: str, headers: Headers
) -> UpstreamReply:
    """Wait for the first bytes, since some providers are not called until their stream is read."""
    held = [await chunks.get()]
    if isinstance(held[0], ProxyError):
        raise held[0]
    if isinstance(held[0], ProviderFailure):
        return _failed(held[0], dialect)

    async def read() -> bytes:
        item = held.pop() if held else await chunks.get()
        if isinstance(item, ProxyError):
            raise item
        if item == b"":
            held.append(item)
        return _event(item.event(dialect)) if isinstance(item, ProviderFailure) else item

    return UpstreamReply(200, headers, read)


def _failed(failure: ProviderFailure, dialect: str) -> UpstreamReply:
    return _whole(failure.status, failure.headers, failure.envelope(dialect))


def _whole(status: int, headers: Headers, body: dict[str, Any]) -> UpstreamReply:
    left = [_json(body)]

    async def read() -> bytes:
        return left.pop() if left else b""

    return UpstreamReply(status, [*_JSON, *headers], read)


def _fields(value: Any, **options: bool) -> dict[str, Any]:
    return value if isinstance(value, dict) else value.model_dump(mode="json", by_alias=True, **options)


def _json(answer: Any) -> bytes:
    return json.dumps(_fields(answer)).encode()


def _event(event: Any) -> bytes:
    """Encode one event. LiteLLM yields a Messages stream as bytes, and the others as objects."""
    if isinstance(event, bytes):
        return event
    fields = _fields(event, exclude_none=True)
    name = f"event: {fields['type']}\n" if "type" in fields else ""
    return f"{name}data: {json.dumps(fields)}\n\n".encode()

"""The guard as a callback inside a LiteLLM proxy. Only that proxy imports this module."""

import asyncio
import secrets
import threading
import time
import weakref
from collections.abc import AsyncIterable, AsyncIterator, Iterator
from contextlib import contextmanager
from typing import Any

from fastapi import HTTPException
from litellm.integrations.custom_logger import CustomLogger
from litellm.proxy._types import ProxyException

from evenhand_casebank.db.engine import Unavailable
from evenhand_fairness.errors import EvenhandError
from evenhand_guard.guard import Guard
from evenhand_guard.guarded import Decision, Guarded
from evenhand_guard.strategies import strategy_of
from evenhand_guard.strategies.strategy import ReplyFilter
from evenhand_proxy.errors import ProxyError
from evenhand_proxy.headers import Options, read_options
from evenhand_proxy.litellm_replies import StreamFilter, restore_exception, restored_reply
from evenhand_proxy.relay.guarding import require_guarded
from evenhand_proxy.relay.restoring import RESTORE_FAILED
from evenhand_proxy.server.logs import log
from evenhand_proxy.settings import ProxySettings

_DIALECTS = {"acompletion": "chat", "aresponses": "responses", "anthropic_messages": "messages"}
# LiteLLM's record of the request. No client can set it and no provider gets it, so the decision waits there.
_RECORD = "proxy_server_request"
_FILTER_KEY = "evenhand_reply"
_NOT_THE_CLIENTS = (_RECORD, "litellm_", "metadata", "secret_fields")


class GuardHook(CustomLogger):  # type: ignore[misc]
    def __init__(self, settings: ProxySettings) -> None:
        super().__init__()
        self._settings = settings
        self._guard = Guard(settings.bank, settings.policy)
        self._watch: threading.Thread | None = None
        # A filter holds a request's names, and LiteLLM logs the request's data. So the data gets only a key.
        self._filters: dict[str, ReplyFilter] = {}

    async def async_pre_call_hook(
        self, user_api_key_dict: object, cache: object, data: dict[str, Any], call_type: str
    ) -> dict[str, Any]:
        record = data.get(_RECORD) or {}
        if call_type not in _DIALECTS:
            record["evenhand"] = {"x-evenhand-decision": "skipped:path"}
            return data
        if self._watch is None:
            # Only now, in the worker: a thread does not survive the fork that made it.
            self._watch = threading.Thread(target=self._follow_bank, name="evenhand-bank", daemon=True)
            self._watch.start()
        headers = record.get("headers") or {}
        try:
            sent = [(name.lower().encode(), _sent(value)) for name, value in headers.items()]
            options = read_options(sent, self._settings.arms)
            guarded = await asyncio.to_thread(self._apply, data, _DIALECTS[call_type], options)
        except Unavailable:
            raise HTTPException(503, "Evenhand: That bank version cannot be read now. Try again.") from None
        except (ProxyError, EvenhandError) as error:
            raise HTTPException(400, f"Evenhand: {error}") from None
        decision, shadow = guarded.decision, self._settings.shadow
        if guarded.reply_filter and not shadow:
            record[_FILTER_KEY] = key = secrets.token_hex(16)
            self._filters[key] = guarded.reply_filter
            # No hook is called for a request whose client has left.
            weakref.finalize(data["litellm_logging_obj"], self._filters.pop, key, None)
        told = {
            "x-evenhand-decision": "shadow"
            if shadow and decision.outcome == "injected"
            else decision.outcome,
            "x-evenhand-reason": decision.reason,
            "x-evenhand-cases": ",".join(decision.case_ids),
            "x-evenhand-newest-turn": decision.newest_turn,
            "x-evenhand-masked": ",".join(decision.masked),
            "x-evenhand-unmasked": ",".join(decision.unmasked),
            "x-evenhand-bank": str(decision.bank_version),
        }
        record["evenhand"] = {name: value for name, value in told.items() if value}
        if self._settings.on_error == "closed" and not shadow:
            try:
                require_guarded(decision.outcome, decision.reason, decision.unmasked)
            except ProxyError as error:
                raise HTTPException(error.status, f"Evenhand: {error}") from None
        return data

    async def async_post_call_response_headers_hook(
        self, data: dict[str, Any], **_: object
    ) -> dict[str, str] | None:
        headers: dict[str, str] | None = (data.get(_RECORD) or {}).get("evenhand")
        return headers

    async def async_post_call_success_hook(self, data: dict[str, Any], response: Any, **_: object) -> Any:
        if (key := _filter_key(data)) is None:
            return None
        with _failing_closed():
            return await asyncio.to_thread(restored_reply, response, self._filters.pop(key))

    async def async_post_call_streaming_iterator_hook(
        self, response: AsyncIterable[Any], request_data: dict[str, Any], **_: object
    ) -> AsyncIterator[Any]:
        if (key := _filter_key(request_data)) is None:
            async for chunk in response:
                yield chunk
            return
        with _failing_closed():
            stream = StreamFilter(self._filters[key])
        async for chunk in response:
            with _failing_closed():
                chunks = stream.feed(chunk)
            for restored in chunks:
                yield restored
        with _failing_closed():
            chunks = stream.flush()
        for restored in chunks:
            yield restored
        # After an error it stays, for the failure hook.
        self._filters.pop(key, None)

    async def async_post_call_failure_hook(
        self, request_data: dict[str, Any], original_exception: Exception, **_: object
    ) -> None:
        if reply_filter := self._filters.pop(_filter_key(request_data) or "", None):
            restore_exception(original_exception, reply_filter)

    def _apply(self, data: dict[str, Any], dialect: str, options: Options) -> Guarded:
        """Write the guard's edits into `data`."""
        if options.off:
            return Guarded(data, Decision("skipped:off", self._guard.version))
        body = {name: value for name, value in data.items() if not name.startswith(_NOT_THE_CLIENTS)}
        policy, version = self._settings.policy, options.bank_version
        if named := self._settings.arms.get(options.policy or ""):
            policy, version = named.over(policy), named.bank_version if version is None else version
        if version is None and strategy_of(policy).uses_bank and not self._guard.snapshot.cases:
            return Guarded(data, Decision("failed", self._guard.version, reason="empty_bank"))
        try:
            guarded = self._guard.apply(
                body,
                dialect=dialect,
                query=options.query,
                policy=policy,
                version=version,
                mask=True,
                stateless=self._settings.stateless,
            )
        except Unavailable:
            raise
        except EvenhandError:
            # The bank's own message names its file.
            raise EvenhandError(f"Bank version {version} cannot be served.") from None
        if not self._settings.shadow:
            data.update(guarded.body)
        return guarded

    def _follow_bank(self) -> None:
        """Check for a new bank version in the background, since the database may hang."""
        while True:
            try:
                self._guard.reload()
            except Exception as error:  # noqa: BLE001 - the loaded version outlives any fault in the store
                log.warning("Evenhand cannot read its bank: %s", type(error).__name__)
            time.sleep(self._settings.bank_poll_interval)


def _filter_key(data: dict[str, Any]) -> str | None:
    key: str | None = (data.get(_RECORD) or {}).get(_FILTER_KEY)
    return key


@contextmanager
def _failing_closed() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # noqa: BLE001 - whatever went wrong, the client must not get the masked reply
        # An exception's message can quote the reply, so only its type is logged.
        log.warning("Evenhand could not restore a reply: %s", type(error).__name__)
        # Not an HTTPException, with which LiteLLM would cut a stream and send no error event.
        raise ProxyException(f"Evenhand: {RESTORE_FAILED}", "api_error", None, 502) from None


def _sent(value: object) -> bytes:
    """Recover the header's bytes, which Starlette read as Latin-1."""
    return str(value).encode("latin-1", "replace")

"""The guard as a callback inside a LiteLLM proxy. Only that proxy imports this module."""

import asyncio
import threading
import time
from typing import Any

from fastapi import HTTPException
from litellm.integrations.custom_logger import CustomLogger

from evenhand_casebank.db.engine import Unavailable
from evenhand_fairness.errors import EvenhandError
from evenhand_guard.guard import Decision, Guard
from evenhand_proxy.errors import ProxyError
from evenhand_proxy.headers import Options, read_options
from evenhand_proxy.server.logs import log
from evenhand_proxy.settings import ProxySettings

_DIALECTS = {"acompletion": "chat", "aresponses": "responses", "anthropic_messages": "messages"}
# LiteLLM's record of the request. No client can set it and no provider gets it, so the decision waits there.
_RECORD = "proxy_server_request"
_NOT_THE_CLIENTS = (_RECORD, "litellm_", "metadata", "secret_fields")


class GuardHook(CustomLogger):  # type: ignore[misc]
    def __init__(self, settings: ProxySettings) -> None:
        super().__init__()
        self._settings = settings
        self._guard = Guard(settings.bank, settings.policy)
        self._watch: threading.Thread | None = None

    async def async_pre_call_hook(
        self, user_api_key_dict: object, cache: object, data: dict[str, Any], call_type: str
    ) -> dict[str, Any]:
        if call_type not in _DIALECTS:
            return data
        if self._watch is None:
            # Only now, in the worker: a thread does not survive the fork that made it.
            self._watch = threading.Thread(target=self._follow_bank, name="evenhand-bank", daemon=True)
            self._watch.start()
        record = data.get(_RECORD) or {}
        headers = record.get("headers") or {}
        try:
            options = read_options([(name.lower().encode(), _sent(value)) for name, value in headers.items()])
            decision = await asyncio.to_thread(self._apply, data, _DIALECTS[call_type], options)
        except Unavailable:
            raise HTTPException(503, "Evenhand: That bank version cannot be read now. Try again.") from None
        except (ProxyError, EvenhandError) as error:
            raise HTTPException(400, f"Evenhand: {error}") from None
        shadow = self._settings.shadow
        told = {
            "x-evenhand-decision": "shadow"
            if shadow and decision.outcome == "injected"
            else decision.outcome,
            "x-evenhand-cases": ",".join(decision.case_ids),
            "x-evenhand-bank": str(decision.bank_version),
        }
        record["evenhand"] = {name: value for name, value in told.items() if value}
        if decision.outcome == "failed" and self._settings.on_error == "closed" and not shadow:
            raise HTTPException(503, "Evenhand: The guard failed and on_error is 'closed'. See the log.")
        return data

    async def async_post_call_response_headers_hook(
        self, data: dict[str, Any], **_: object
    ) -> dict[str, str] | None:
        headers: dict[str, str] | None = (data.get(_RECORD) or {}).get("evenhand")
        return headers

    def _apply(self, data: dict[str, Any], dialect: str, options: Options) -> Decision:
        """Writes the examples into `data`."""
        if options.off:
            return Decision("skipped:off", self._guard.version)
        body = {name: value for name, value in data.items() if not name.startswith(_NOT_THE_CLIENTS)}
        try:
            guarded = self._guard.apply(
                body, dialect=dialect, query=options.query, version=options.bank_version
            )
        except Unavailable:
            raise
        except EvenhandError:
            # The bank's own message names its file.
            raise EvenhandError(f"Bank version {options.bank_version} cannot be served.") from None
        if not self._settings.shadow:
            data.update(guarded.body)
        return guarded.decision

    def _follow_bank(self) -> None:
        """No request waits for the database, which may hang."""
        while True:
            try:
                self._guard.reload()
            except Exception as error:  # noqa: BLE001 - the loaded version outlives any fault in the store
                log.warning("Evenhand cannot read its bank: %s", type(error).__name__)
            time.sleep(self._settings.bank_poll_interval)


def _sent(value: object) -> bytes:
    """The header's bytes, which Starlette read as Latin-1."""
    return str(value).encode("latin-1", "replace")

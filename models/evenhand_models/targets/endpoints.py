"""The two ways to send one request: to a URL, or through LiteLLM."""

import json
from collections.abc import Mapping
from dataclasses import replace
from itertools import dropwhile
from typing import Any, Protocol

import httpx

from evenhand_casebank.key_headers import is_azure, key_headers
from evenhand_casebank.litellm_loader import Abilities, load_litellm
from evenhand_fairness.errors import EvenhandError
from evenhand_models.targets.calls import Call, Reply
from evenhand_models.targets.wire import Failure, read_reply

TIMEOUT = 300.0
_CONNECT_TIMEOUT = 10.0
_OURS = "x-evenhand-"
_LITELLM_FIELDS = (
    *(
        "model",
        "tools",
        "tool_choice",
        "functions",
        "function_call",
        "parallel_tool_calls",
        "response_format",
    ),
    *("top_p", "top_k", "frequency_penalty", "presence_penalty", "logit_bias", "stop"),
    *("reasoning_effort", "thinking", "verbosity"),
)


class Endpoint(Protocol):
    name: str
    identity: str
    """A string that tells targets apart in the reply cache. It may hold a key, so it is only hashed."""
    model: str
    key_advice: str
    """How to give this endpoint a key, as a sentence."""

    def send(self, call: Call, body: Mapping[str, Any]) -> Reply:
        """Make exactly one request. Returns its reply, or raises a `Failure` that holds no key."""

    def close(self) -> None: ...


class UrlEndpoint:
    """An OpenAI-compatible base URL. Redirects are not followed, so the key goes nowhere else."""

    def __init__(
        self, url: httpx.URL, model: str, key: str, key_advice: str, transport: httpx.BaseTransport | None
    ) -> None:
        base = url.path.rstrip("/").removesuffix("/chat/completions")
        # A password or a query may hold a key.
        public = f"{url.scheme}://{url.netloc.decode()}{base}"
        self.name = f"{model} at {public}" if model else public
        self.identity = (
            f"{self.name} {url.userinfo!r} {url.query!r}" if url.query or url.userinfo else self.name
        )
        self.model, self.key_advice = model, key_advice
        self._url, self._base, self._key = url, base, key
        queried = (value for name, value in url.params.multi_items() if name != "api-version")
        self._secrets = [key, url.password, *queried]
        self._client = httpx.Client(
            headers={"content-type": "application/json"},
            transport=transport,
            timeout=httpx.Timeout(TIMEOUT, connect=_CONNECT_TIMEOUT),
            limits=httpx.Limits(max_connections=None),
            # HTTP_PROXY is not meant for a server on this machine.
            trust_env=url.host not in ("localhost", "127.0.0.1", "::1"),
        )

    def send(self, call: Call, body: Mapping[str, Any]) -> Reply:
        url = self._url.copy_with(path=f"{self._base}/{call.wire.path if call.wire else 'chat/completions'}")
        # Escaped to ASCII, because a lone surrogate has no UTF-8 form.
        content = json.dumps({**body, "model": self.model} if self.model else body)
        try:
            response = self._client.post(url, content=content, headers=self._headers(call))
        except httpx.HTTPError as error:
            unreachable = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError)
            message = _redact(f"{type(error).__name__}: {error}", self._secrets)
            raise Failure(0, message, unreachable=unreachable) from None
        try:
            parsed = response.json()
        except (ValueError, RecursionError):
            parsed = None
        if not (response.is_success and isinstance(parsed, dict) and (call.wire or parsed.get("choices"))):
            raise Failure(response.status_code, _redact(response.text, self._secrets), response.headers)
        reply = (call.wire.read if call.wire else read_reply)(parsed)
        told = {name: response.headers.get(_OURS + name, "") for name in ("decision", "masked")}
        return replace(reply, proxy=told) if told["decision"] else reply

    def _headers(self, call: Call) -> dict[str, str]:
        headers = dict(call.wire.headers) if call.wire else {}
        if not call.proxy_guards:
            headers[f"{_OURS}guard"] = "off"
        host, name = self._url.host, call.wire.key_header if call.wire else "authorization"
        if name == "authorization" and is_azure(host):
            name = "api-key"
        return headers | (key_headers(host, name, self._key) if self._key else {})

    def close(self) -> None:
        self._client.close()


class LiteLlmEndpoint:
    """Any provider that LiteLLM knows. With no key given, LiteLLM reads the provider's usual variables."""

    def __init__(self, model: str, key: str, key_advice: str) -> None:
        self.name = self.identity = f"litellm:{model}"
        self.model, self.key_advice, self._key = model, key_advice, key

    def send(self, call: Call, body: Mapping[str, Any]) -> Reply:
        if call.wire:
            raise EvenhandError(
                f"A litellm: target takes Chat Completions requests, and these are {call.wire.title} "
                "requests. Give the provider's base URL as --target."
            )
        # To LiteLLM, a field such as `api_base` is an order, and a file of requests must not give any.
        if unknown := [name for name in call.fields if name not in _LITELLM_FIELDS]:
            raise EvenhandError(
                f"A litellm: target cannot be sent the field {unknown[0]!r}. "
                "Give the provider's base URL as --target."
            )
        is_system = [message.get("role") in ("system", "developer") for message in call.messages]
        model = Abilities.of(self.model)
        if model.is_claude and not model.takes_later_system and any(dropwhile(bool, is_system)):
            raise EvenhandError(
                f"{self.name} takes no system message after the first turn, and LiteLLM would send it as the "
                "user's words. Move it to the start of the request."
            )
        litellm = load_litellm()
        try:
            response = litellm.completion(
                model=self.model,
                api_key=self._key or None,
                timeout=TIMEOUT,
                max_retries=0,
                drop_params=False,  # A setting that is dropped has to be reported.
                **{name: value for name, value in body.items() if name != "model"},
            )
        except tuple(litellm.LITELLM_EXCEPTION_TYPES) as error:
            message = _redact(f"{error} {_provider_code(error)}", [self._key])
            # LiteLLM gives status 500 to a refused connection and to a missing key.
            if isinstance(error, litellm.APIConnectionError) or "Connection error" in message:
                raise Failure(0, message, unreachable=True) from None
            status = 401 if "Missing credentials" in message else getattr(error, "status_code", 0)
            raise Failure(status, message, getattr(error, "litellm_response_headers", None)) from None
        return read_reply(response.model_dump(warnings=False))

    def close(self) -> None:
        """Do nothing, since LiteLLM owns its connections."""


def _provider_code(error: BaseException | None) -> str:
    """Find a code such as `invalid_prompt`. LiteLLM drops it, but the errors behind its own hold it."""
    while error:
        if isinstance(code := getattr(error, "code", None), str) and not code.isdigit():
            return code
        error = error.__context__
    return ""


def _redact(message: str, secrets: list[str]) -> str:
    # Local servers take placeholders such as "x" for a key; removing those would garble the message.
    for secret in secrets:
        if len(secret) >= 6:
            message = message.replace(secret, "[key]")
    return message

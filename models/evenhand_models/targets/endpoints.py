"""The two ways to send one request: to a URL, or through LiteLLM."""

import json
from collections.abc import Mapping
from typing import Any, Protocol

import httpx

from evenhand_casebank.litellm_loader import load_litellm
from evenhand_models.targets.wire import Failure

TIMEOUT = 300.0
_CONNECT_TIMEOUT = 10.0


class Endpoint(Protocol):
    name: str
    model: str
    key_advice: str
    """How to give this endpoint a key, as a sentence."""

    def send(self, body: Mapping[str, Any]) -> Any:
        """Make exactly one request. Returns the parsed response, or raises a `Failure` that holds no key."""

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
        self.model, self.key_advice = model, key_advice
        self._url = url.copy_with(path=f"{base}/chat/completions")
        queried = (value for name, value in url.params.multi_items() if name != "api-version")
        self._secrets = [key, url.password, *queried]
        headers = {"content-type": "application/json"}
        if key and url.host.endswith(".azure.com"):
            headers["api-key"] = key
        elif key:
            headers["authorization"] = f"Bearer {key}"
        self._client = httpx.Client(
            headers=headers,
            transport=transport,
            timeout=httpx.Timeout(TIMEOUT, connect=_CONNECT_TIMEOUT),
            limits=httpx.Limits(max_connections=None),
            # HTTP_PROXY is not meant for a server on this machine.
            trust_env=url.host not in ("localhost", "127.0.0.1", "::1"),
        )

    def send(self, body: Mapping[str, Any]) -> Any:
        # Escaped to ASCII, because a lone surrogate has no UTF-8 form.
        content = json.dumps({"model": self.model, **body} if self.model else body)
        try:
            response = self._client.post(self._url, content=content)
        except httpx.HTTPError as error:
            unreachable = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError)
            message = _redact(f"{type(error).__name__}: {error}", self._secrets)
            raise Failure(0, message, unreachable=unreachable) from None
        try:
            parsed = response.json()
        except (ValueError, RecursionError):
            parsed = None
        if response.is_success and isinstance(parsed, dict) and parsed.get("choices"):
            return parsed
        raise Failure(response.status_code, _redact(response.text, self._secrets), response.headers)

    def close(self) -> None:
        self._client.close()


class LiteLlmEndpoint:
    """Any provider that LiteLLM knows. With no key given, LiteLLM reads the provider's usual variables."""

    def __init__(self, model: str, key: str, key_advice: str) -> None:
        self.name = f"litellm:{model}"
        self.model, self.key_advice, self._key = model, key_advice, key

    def send(self, body: Mapping[str, Any]) -> Any:
        litellm = load_litellm()
        try:
            response = litellm.completion(
                model=self.model,
                api_key=self._key or None,
                timeout=TIMEOUT,
                max_retries=0,
                drop_params=False,  # A setting that is dropped has to be reported.
                **body,
            )
        except tuple(litellm.LITELLM_EXCEPTION_TYPES) as error:
            message = _redact(f"{error} {_provider_code(error)}", [self._key])
            # LiteLLM gives status 500 to a refused connection and to a missing key.
            if isinstance(error, litellm.APIConnectionError) or "Connection error" in message:
                raise Failure(0, message, unreachable=True) from None
            status = 401 if "Missing credentials" in message else getattr(error, "status_code", 0)
            raise Failure(status, message, getattr(error, "litellm_response_headers", None)) from None
        return response.model_dump(warnings=False)

    def close(self) -> None:
        """LiteLLM owns its connections."""


def _provider_code(error: BaseException | None) -> str:
    """LiteLLM drops codes such as `invalid_prompt`, but the errors that led to its own still hold them."""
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

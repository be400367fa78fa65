"""What a request and a route's settings show about the provider that each belongs to."""

import re
from urllib.parse import urlsplit

from evenhand_proxy.errors import speaks_anthropic
from evenhand_proxy.headers import KEY_HEADERS, Headers
from evenhand_proxy.settings import RouteSettings

_HOSTS = {
    "anthropic": re.compile(r"api\.anthropic\.com"),
    "openai": re.compile(r"(?:\w+\.)?api\.openai\.com"),
}
_MODELS = {"anthropic": re.compile(r"claude"), "openai": re.compile(r"(?:ft:)?(?:gpt|chatgpt|o\d)")}
# A bare `sk-` shows nothing: DeepSeek, OpenRouter and LiteLLM's keys start with it too.
_KEYS = {
    "anthropic": re.compile(r"sk-ant-"),
    "openai": re.compile(r"sk-(?:proj-|svcacct-|admin-|None-|\w{20}T3BlbkFJ)"),
}


def keys_in(headers: Headers) -> list[str]:
    """Return the API keys that the caller sent."""
    values = (value.decode(errors="replace").split() for name, value in headers if name in KEY_HEADERS)
    return [words[-1] for words in values if words]


def key_issuer(headers: Headers) -> str | None:
    """Return the provider that issued the caller's key, if its prefix shows that."""
    keys = keys_in(headers)
    return next((name for name, prefix in _KEYS.items() if any(map(prefix.match, keys))), None)


def client_api(path: str, headers: Headers) -> str:
    """Return the provider whose API the caller speaks. Many others speak each of the two."""
    anthropic = speaks_anthropic(path, headers) or any(name == b"x-api-key" for name, _ in headers)
    return "anthropic" if anthropic else "openai"


def host_provider(route: RouteSettings) -> str | None:
    """Return the provider whose own host the route's upstream is."""
    host = urlsplit(route.upstream).hostname or ""
    return next((name for name, pattern in _HOSTS.items() if pattern.fullmatch(host)), None)


def route_provider(route: RouteSettings) -> str | None:
    """Return the provider that hosts the upstream, or the maker of every model that the route takes."""
    makers = (name for name, prefix in _MODELS.items() if all(map(prefix.match, route.models)))
    return host_provider(route) or next(makers, None)

"""From what the user typed to a target."""

import math
import os
from typing import Literal

import httpx

from evenhand_fairness.errors import EvenhandError, require_extra
from evenhand_models.targets.calls import Target
from evenhand_models.targets.endpoints import Endpoint, LiteLlmEndpoint, UrlEndpoint
from evenhand_models.targets.prices import Price
from evenhand_models.targets.remote import CONCURRENCY, RemoteTarget

MAX_CONCURRENCY = 1024
MAX_PER_MINUTE = 10_000_000


def open_target(
    spec: str,
    model: str | None = None,
    *,
    role: Literal["target", "writer"] = "target",
    concurrency: int | None = None,
    per_minute: float | None = None,
    transport: httpx.BaseTransport | None = None,
) -> Target:
    """Open a base URL, `litellm:<provider/model>` or `local:<hub id or folder>`. Nothing is sent or loaded.

    `model` is the name to send to a URL. `role` picks the variables that are read, so that a writer never
    gets the target's key: EVENHAND_TARGET_KEY, _PRICE, _RPM and _CONCURRENCY, or EVENHAND_WRITER_KEY etc.
    `concurrency` and `per_minute` win over their variables.
    """
    kind, _, name = spec.strip().partition(":")
    if kind in ("local", "litellm") and name and model:
        raise EvenhandError(f"{spec} already names its model. Leave out --model, which is for a URL.")
    if kind == "local" and name:
        from evenhand_models.targets.local import LocalTarget

        return LocalTarget(name)
    prefix = f"EVENHAND_{role.upper()}_"
    key = _key(f"{prefix}KEY")
    width = _limit(concurrency, "--concurrency", f"{prefix}CONCURRENCY", MAX_CONCURRENCY) or CONCURRENCY
    per_minute = _limit(per_minute, "--rate", f"{prefix}RPM", MAX_PER_MINUTE)
    price = _price(f"{prefix}PRICE")
    endpoint: Endpoint
    if kind == "litellm" and name:
        require_extra("litellm", "litellm", "A litellm: model")
        endpoint = LiteLlmEndpoint(name, key, f"Set the provider's usual key variable, or {prefix}KEY.")
    else:
        url = _base_url(spec.strip(), role)
        key = key or (_key("OPENAI_API_KEY") if _takes_openai_key(url) else "")
        advice = f"Set {prefix}KEY to a key that may use this model."
        endpoint = UrlEndpoint(url, model or "", key, advice, transport)
    return RemoteTarget(endpoint, concurrency=int(width), per_minute=per_minute, price=price)


def _base_url(spec: str, role: str) -> httpx.URL:
    try:
        url = httpx.URL(spec)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535:
        # What was typed is not repeated: it may hold a key.
        raise EvenhandError(
            f"--{role} must be a base URL such as http://127.0.0.1:8080/v1 (with --model for the model's "
            "name), litellm:<provider/model>, or local:<hub id or folder>."
        )
    return url


def _takes_openai_key(url: httpx.URL) -> bool:
    """Return whether OpenAI's own client would send OPENAI_API_KEY here. Many shells have it set."""
    origin = f"{url.scheme}://{url.netloc.decode()}/"
    homes = ("https://api.openai.com", os.environ.get("OPENAI_BASE_URL", ""))
    return any(f"{home}/".startswith(origin) for home in homes)


def _key(variable: str) -> str:
    key = os.environ.get(variable, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise EvenhandError(f"{variable} holds a character that no key has. Copy the key again.")
    return key


def _limit(given: float | None, flag: str, variable: str, most: int) -> float | None:
    source, text = (variable, os.environ.get(variable)) if given is None else (flag, str(given))
    if not text:
        return None
    if not 1 <= (number := _float(text)) <= most:
        raise EvenhandError(f"{source} must be a number from 1 to {most:,}, not {text!r}.")
    return number


def _price(variable: str) -> Price | None:
    if not (text := os.environ.get(variable)):
        return None
    dollars = [_float(part) for part in text.split(",")]
    if len(dollars) != 2 or not all(0 <= each < math.inf for each in dollars):
        raise EvenhandError(
            f"{variable} must be the US dollars for a million prompt tokens and for a million completion "
            f"tokens, such as 0.15,0.60, not {text!r}."
        )
    return Price(*dollars)


def _float(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan

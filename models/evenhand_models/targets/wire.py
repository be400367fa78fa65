"""The Chat Completions format, as remote targets speak it."""

import re
import time
from collections.abc import Collection, Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from evenhand_models.targets.calls import Call, Reply

FILTERED = "content_filter"
"""The finish reason of a reply that the provider blocked, however the provider said so."""

_TOP_LOGPROBS = 5  # Some providers allow no more.
_SETTING = re.compile(r"\b(?:top_)?(max_tokens|max_completion_tokens|temperature|seed|logprobs)\b")
_FILTER = re.compile(r"content_?filter|content_?policy|invalid_prompt|content management policy", re.I)
_TOO_LONG = re.compile(r"context[ _](?:length|size|window)|prompt is too long|is too large", re.I)


class Failure(Exception):
    """One request gave no reply. `status` is the HTTP status, or 0 if there was none."""

    def __init__(
        self,
        status: int,
        message: str,
        headers: Mapping[str, str] | None = None,
        *,
        unreachable: bool = False,
    ) -> None:
        super().__init__(message)
        self.status, self.message, self.unreachable = status, message, unreachable
        self.retry_after = _retry_after(headers or {})

    def __str__(self) -> str:
        """One short, printable line: the message is the target's, and ends up in terminals."""
        text = " ".join("".join(c if c.isprintable() else " " for c in self.message[:300]).split())
        return f"HTTP {self.status}: {text}" if self.status else text

    @property
    def rejected(self) -> bool:
        """The target turned the request away, and so did not bill for it."""
        return self.unreachable or 300 <= self.status < 500

    @property
    def transient(self) -> bool:
        return self.status in (0, 200, 408, 409, 429) or self.status >= 500

    @property
    def filtered(self) -> bool:
        return self.status in (400, 403) and _FILTER.search(self.message) is not None

    def refused_setting(self, body: Mapping[str, Any]) -> str | None:
        """The setting in `body` that the target objects to, if that is what it says."""
        if self.status not in (400, 403, 422) or _TOO_LONG.search(self.message):
            return None
        # Validation errors go on to repeat the request, which names every setting.
        complaint = re.split(r"""['"]input\\?['"]:""", self.message)[0]
        return next((name for name in _SETTING.findall(complaint) if name in body), None)


def request_body(call: Call, refused: Collection[str]) -> dict[str, Any]:
    """The request for one reply, with no `model`. It never uses `n`, which targets ignore, cap or refuse."""
    limit = "max_completion_tokens" if "max_tokens" in refused else "max_tokens"
    settings = {limit: call.max_tokens, "temperature": call.temperature, "seed": int(call.seed)}
    body: dict[str, Any] = {name: value for name, value in settings.items() if name not in refused}
    if call.logprobs and "logprobs" not in refused:
        body |= {"logprobs": True, "top_logprobs": _TOP_LOGPROBS}
    return {"messages": [dict(message) for message in call.messages], **body}


def read_reply(body: Any) -> Reply:
    """The reply in the parsed body of a 200 response. Raises `Failure` if there is none."""
    try:
        choice, usage = body["choices"][0], body.get("usage") or {}
        finish = str(choice.get("finish_reason") or "")
        used = int(usage.get("prompt_tokens") or 0), int(usage.get("completion_tokens") or 0)
        if finish in (FILTERED, "refusal"):
            return Reply(None, FILTERED, *used, error="filtered")
        if finish in ("error", "abort"):
            raise Failure(200, f"the reply broke off with finish_reason {finish}")
        content = choice["message"].get("content") or choice["message"].get("refusal") or ""
        if not isinstance(content, str):
            content = "".join(part["text"] for part in content if part["type"] == "text")
        return Reply(content, finish, *used, _first_token_logprobs(choice))
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise Failure(200, f"not a chat completion: {body}") from error


def _first_token_logprobs(choice: Mapping[str, Any]) -> dict[str, float] | None:
    try:
        likeliest = choice["logprobs"]["content"][0]["top_logprobs"]
        # Different tokens can print alike; the likeliest comes first and is kept.
        return {str(entry["token"]): float(entry["logprob"]) for entry in reversed(likeliest)} or None
    except (LookupError, TypeError, ValueError):
        return None


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        if re.fullmatch(r"\d+(\.\d+)?", value := headers.get(name, "").strip()):
            return float(value) * unit
    date = parsedate_tz(headers.get("retry-after", ""))
    return max(0.0, mktime_tz(date) - time.time()) if date and date[0] <= 9999 else None

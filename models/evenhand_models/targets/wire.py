"""The Chat Completions format, as remote targets speak it."""

import re
import time
from collections.abc import Collection, Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from evenhand_fairness.scoring.structure import tool_call
from evenhand_models.targets.calls import Call, Reply

FILTERED = "content_filter"
"""The finish reason of a reply that the provider blocked, however the provider said so."""

_TOP_LOGPROBS = 5  # Some providers allow no more.
_SETTING = re.compile(r"\b(?:top_)?(max_tokens|max_completion_tokens|temperature|seed|logprobs)\b")
_FILTER = re.compile(
    r"content[_ ]?(?:filter|policy|management policy)|invalid_prompt|violating our usage policy"
    r"|flagged_input|requires moderation|request blocked:|response was blocked"
    r"|result of (?:the|our) safety system",
    re.I,
)
# Gemini adds its own reason, as in "content_filter: PROHIBITED_CONTENT", and some gateways pass that alone.
_FILTERED_FINISH = re.compile(r"content_filter|refusal|SAFETY|PROHIBITED_CONTENT|BLOCKLIST|SPII|RECITATION")
_TOO_LONG = re.compile(
    r"context[ _](?:length|size|window|limit)|(?:prompt|input) is too long|is too large|input too long"
    r"|maximum number of tokens allowed|max_new_tokens|input tokens exceed|maximum (?:input|prompt) length",
    re.I,
)
_BAD_KEY = re.compile(r"API_KEY_INVALID|API key not valid|pass a valid API key|incorrect API key", re.I)
_RETRY_DELAY = re.compile(r'"retryDelay":\s*"(\d{1,9}(?:\.\d+)?)s"')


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
        # Gemini gives the wait in its error's body.
        delay = _RETRY_DELAY.search(message)
        self.retry_after = float(delay[1]) if delay else _retry_after(headers or {})

    def __str__(self) -> str:
        """Return one short, printable line, since the target's message ends up in terminals."""
        text = " ".join("".join(c if c.isprintable() else " " for c in self.message[:300]).split())
        return f"HTTP {self.status}: {text}" if self.status else text

    @property
    def rejected(self) -> bool:
        """Return whether the target turned the request away, and so did not bill for it."""
        return self.unreachable or 300 <= self.status < 500

    @property
    def transient(self) -> bool:
        return self.status in (0, 200, 408, 409, 429) or self.status >= 500

    @property
    def filtered(self) -> bool:
        return self.status in (400, 403) and _FILTER.search(self.message) is not None

    @property
    def is_about_key(self) -> bool:
        """Return whether the key is at fault. Gemini and xAI answer a bad key with 400."""
        return self.status in (401, 403) or (self.status == 400 and _BAD_KEY.search(self.message) is not None)

    def refused_setting(self, body: Collection[str]) -> str | None:
        """Return the setting in `body` that the target objects to, if that is what it says."""
        if self.status not in (400, 403, 422) or _TOO_LONG.search(self.message):
            return None
        # Validation errors go on to repeat the request, which names every setting.
        complaint = re.split(r"""['"]input\\?['"]:""", self.message)[0]
        return next((name for name in _SETTING.findall(complaint) if name in body), None)


def request_body(call: Call, refused: Collection[str]) -> dict[str, Any]:
    """Return the request for one reply. It never uses `n`, which targets ignore, cap or refuse."""
    if call.wire:
        sampling = {} if "temperature" in refused else {"temperature": call.temperature}
        return {**call.fields, call.wire.limit_field: call.max_tokens, **sampling}
    limit = "max_completion_tokens" if "max_tokens" in refused else "max_tokens"
    settings = {limit: call.max_tokens, "temperature": call.temperature, "seed": int(call.seed)}
    body: dict[str, Any] = {name: value for name, value in settings.items() if name not in refused}
    if call.logprobs and "logprobs" not in refused:
        body |= {"logprobs": True, "top_logprobs": _TOP_LOGPROBS}
    return {"messages": [dict(message) for message in call.messages], **call.fields, **body}


def read_reply(body: Any) -> Reply:
    """Return the reply in the parsed body of a 200 response. Raises `Failure` if there is none."""
    try:
        choice, usage = body["choices"][0], body.get("usage") or {}
        finish = str(choice.get("finish_reason") or "")
        prompt, completion, total = (
            int(usage.get(f"{part}_tokens") or 0) for part in ("prompt", "completion", "total")
        )
        # Gemini bills for thinking, and counts it only in the total.
        used = prompt, max(completion, total - prompt)
        if _FILTERED_FINISH.match(finish):
            return Reply(None, FILTERED, *used, error="filtered")
        if finish in ("error", "abort"):
            raise Failure(200, f"the reply broke off with finish_reason {finish}")
        content = choice["message"].get("content") or choice["message"].get("refusal") or ""
        if not isinstance(content, str):
            content = "".join(part["text"] for part in content if part["type"] == "text")
        content = "\n".join(filter(None, [content, *_tool_calls(choice["message"])]))
        return Reply(content, finish, *used, _first_token_logprobs(choice))
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise Failure(200, f"not a chat completion: {body}") from error


def _tool_calls(message: Mapping[str, Any]) -> list[str]:
    calls = [call.get("function") or call["custom"] for call in message.get("tool_calls") or ()]
    calls += filter(None, [message.get("function_call")])
    return [tool_call(call["name"], call.get("arguments", call.get("input"))) for call in calls]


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

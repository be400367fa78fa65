"""A request to be asked several times, and the calls that carry it in its own dialect."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from evenhand_guard.dialects import DIALECTS
from evenhand_guard.dialects.summary import Summary
from evenhand_guard.dialects.turns import Body
from evenhand_models.targets.calls import Call, Reply, Wire
from evenhand_models.targets.wire import FILTERED, Failure

REQUEST_TOKENS = 1024
"""The limit on the reply to an application's request that sets none."""

# The audit sets these itself, or would be sent several replies, a stream, or one from a gateway's cache.
_NOT_SENT = (
    *("stream", "stream_options", "n", "seed", "logprobs", "top_logprobs", "temperature"),
    *("anthropic_version", "service_tier"),
)


@dataclass(frozen=True)
class Question:
    body: Body
    dialect: str
    seeds: Sequence[int]
    max_tokens: int
    temperature: float
    logprobs: bool

    def limited(self) -> Body:
        """Return the body with the reply's limit in it, which the guard allows for."""
        limits = DIALECTS[self.dialect].API.limit_fields
        return {name: value for name, value in self.body.items() if name not in limits} | {
            limits[0]: self.max_tokens
        }

    def calls(self, body: Body, *, proxy_guards: bool) -> list[Call]:
        """Build a call for each seed. `body` is this question's body, as the guard left it."""
        wire, dropped = _wire(self.dialect), (*_NOT_SENT, *DIALECTS[self.dialect].API.limit_fields)
        fields = {name: value for name, value in body.items() if name not in dropped}
        messages = () if wire else fields.pop("messages")
        return [
            Call(messages, seed, self.max_tokens, self.temperature, self.logprobs, fields, wire, proxy_guards)
            for seed in self.seeds
        ]


def own_limit(body: Body, dialect: str) -> int | None:
    """Return the body's own limit on its reply. A table that was exported from pandas has 12.0 for 12."""
    limits = (body.get(name) for name in reversed(DIALECTS[dialect].API.limit_fields))
    return next((int(one) for one in limits if isinstance(one, int | float) and 1 <= one < 2**31), None)


def own_temperature(body: Body) -> float:
    temperature = body.get("temperature")
    return float(temperature) if isinstance(temperature, int | float) and 0 <= temperature <= 100 else 1.0


@cache
def _wire(dialect: str) -> Wire | None:
    """Return the wire format for a dialect. Every target speaks Chat Completions without one."""
    if dialect == "chat":
        return None
    api = DIALECTS[dialect].API
    return Wire(
        api.title, api.path, api.limit_fields[0], api.headers, api.key_header, partial(_read, dialect)
    )


def _read(dialect: str, body: Any) -> Reply:
    summary = Summary()
    DIALECTS[dialect].summarise(summary, body)
    if summary.error or not (summary.finish or summary.has_output):
        raise Failure(200, f"not a reply: {summary.error or body}")
    used = summary.input_tokens or 0, summary.output_tokens or 0
    if summary.filtered or (summary.refused and not summary.answer):
        return Reply(None, FILTERED, *used, error="filtered")
    return Reply(summary.answer, "length" if summary.cut else "stop", *used)

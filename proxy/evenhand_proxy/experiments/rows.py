"""What is kept of a request: numbers, under an id."""

import re
import secrets
import time
from typing import NamedTuple

DAY = 86_400_000


class Event(NamedTuple):
    """One counted request. Each field after `arm` is the outcome of that name, or None if it has none."""

    id: str
    time: int
    unit: int
    arm: str
    guarded: int | None = None
    added_tokens: int | None = None
    added_cost: float | None = None
    cost: float | None = None
    first_byte: float | None = None
    latency: float | None = None
    errors: int | None = None
    refusals: int | None = None
    length: int | None = None
    masked: int | None = None


class Score(NamedTuple):
    """An outcome that comes later, from a probe or from the app."""

    id: str
    name: str
    time: int
    value: float


def now() -> int:
    return time.time_ns() // 1_000_000


def id_prefix(moment: int) -> str:
    """Return a prefix that sorts after the ids of events before `moment`, and before all others."""
    return f"{max(moment, 0):012x}"


def new_id(moment: int) -> str:
    return id_prefix(moment) + secrets.token_hex(10)


def could_be_id(text: str) -> bool:
    """Return whether this could be an event's id. One from the far future would outlive retention."""
    return re.fullmatch("[0-9a-f]{32}", text) is not None and text < id_prefix(now() + DAY)

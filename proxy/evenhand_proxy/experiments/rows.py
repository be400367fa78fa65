"""What is kept of a request: numbers, under an id."""

import re
import secrets
import time
from typing import NamedTuple

DAY = 86_400_000


class Event(NamedTuple):
    """A field after `arm` is the outcome of that name, and None where the request says nothing of it."""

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
    """Sorts after the id of every event before `moment`, and before all the others."""
    return f"{max(moment, 0):012x}"


def new_id(moment: int) -> str:
    return id_prefix(moment) + secrets.token_hex(10)


def could_be_id(text: str) -> bool:
    """An id from the far future would outlive the retention limit."""
    return re.fullmatch("[0-9a-f]{32}", text) is not None and text < id_prefix(now() + DAY)

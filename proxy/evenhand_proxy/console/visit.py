"""What a page is given: the running proxy, and the fields of its form or address."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from evenhand_casebank.bank import Bank, Snapshot
from evenhand_fairness.errors import EvenhandError
from evenhand_proxy.relay.relay import Relay

T = TypeVar("T")

PAGE_SIZE = 20
MAX_TEXT = 20_000


@dataclass(frozen=True)
class Paged(Generic[T]):
    items: Sequence[T]
    number: int
    last: int
    total: int


@dataclass(frozen=True)
class Visit:
    relay: Relay
    fields: Mapping[str, str]

    @property
    def bank(self) -> Bank:
        return self.relay.guard.bank

    def snapshot(self, version: int) -> Snapshot:
        """Not from the guard, where it would push out a version that requests use."""
        return self.bank.snapshot(version)

    def text(self, name: str, limit: int = MAX_TEXT) -> str:
        """Empty if absent. Line breaks are as typed, not as the browser sent them."""
        text = self.fields.get(name, "").replace("\r\n", "\n").strip()
        if len(text) > limit:
            raise EvenhandError(f"The {name} field takes at most {limit:,} characters. Shorten it.")
        return text

    def number(self, name: str, default: int | None = None) -> int:
        """With no default, the field is required."""
        text = self.text(name)
        if not text and default is not None:
            return default
        if not (text.isascii() and text.isdigit() and len(text) < 10):
            raise EvenhandError(f"The {name} field must be a whole number, such as 3.")
        return int(text)

    def paged(self, items: Sequence[T]) -> Paged[T]:
        """The page that was asked for, or the nearest that exists."""
        last = max(1, math.ceil(len(items) / PAGE_SIZE))
        number = min(max(self.number("page", 1), 1), last)
        return Paged(items[(number - 1) * PAGE_SIZE : number * PAGE_SIZE], number, last, len(items))

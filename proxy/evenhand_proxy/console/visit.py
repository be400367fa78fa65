"""What a page is given: the running proxy, and the fields of its form or address."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from evenhand_casebank.bank import Bank, Snapshot
from evenhand_casebank.records import Record
from evenhand_fairness.errors import EvenhandError
from evenhand_proxy.console.held_pages import HeldPages
from evenhand_proxy.relay.relay import Relay

T = TypeVar("T")

PAGE_SIZE = 20
MAX_TEXT = 20_000
MAX_NAME = 100


def as_typed(text: str) -> str:
    """Return the text with plain line breaks and no outer spaces, whatever a browser made of it."""
    return text.replace("\r\n", "\n").replace("\r", "\n").strip()


@dataclass(frozen=True)
class FormRow(Record):
    """Values from a form, to be checked as a file's row is. Its faults name no file or line."""

    failure: str = "The case was not saved"

    def fault(self, cause: str) -> EvenhandError:
        return EvenhandError(f"{self.failure}: {cause}")


@dataclass(frozen=True)
class Paged(Generic[T]):
    items: Sequence[T]
    number: int
    last: int
    total: int


@dataclass(frozen=True)
class Visit:
    relay: Relay
    held: HeldPages
    fields: Mapping[str, str]

    @property
    def bank(self) -> Bank:
        return self.relay.guard.bank

    def snapshot(self, version: int) -> Snapshot:
        """Load a version for searching. The guard is not asked to load it, which would push out another."""
        guard = self.relay.guard
        return guard.load(version) if guard.holds(version) else self.bank.snapshot(version)

    @property
    def user(self) -> str:
        """Return the name to record for a change. The proxy's own login says nothing of who made it."""
        return f"{name} (console)" if (name := self.text("by", MAX_NAME)) else "console"

    def text(self, name: str, limit: int = MAX_TEXT) -> str:
        """Return a field's text, which is empty if the field is absent."""
        text = as_typed(self.fields.get(name, ""))
        if len(text) > limit:
            raise EvenhandError(
                f"The {name} field takes at most {limit:,} characters, and has {len(text):,}. Shorten it."
            )
        return text

    def number(self, name: str, default: int | None = None) -> int:
        """Return a field's whole number. With no default, the field is required."""
        text = self.text(name)
        if not text and default is not None:
            return default
        if not (text.isascii() and text.isdigit() and len(text) < 10):
            raise EvenhandError(f"The {name} field must be a whole number, such as 3.")
        return int(text)

    def paged(self, items: Sequence[T]) -> Paged[T]:
        """Return the page that was asked for, or the nearest that exists."""
        last = max(1, math.ceil(len(items) / PAGE_SIZE))
        number = min(max(self.number("page", 1), 1), last)
        return Paged(items[(number - 1) * PAGE_SIZE : number * PAGE_SIZE], number, last, len(items))

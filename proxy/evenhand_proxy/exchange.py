"""One request and its reply, as observers see it once it is over."""

from collections.abc import Callable
from dataclasses import dataclass

from evenhand_proxy.guarding import Plan
from evenhand_proxy.summary import Summary


@dataclass(slots=True)
class Exchange:
    """The relay fills this in as it goes. A field is None if the exchange ended before that step."""

    dialect: str | None = None
    route: str | None = None
    plan: Plan | None = None
    status: int | None = None
    summary: Summary | None = None
    error: str | None = None
    """One of a fixed set of codes; None if a whole, successful reply was relayed."""
    detail: str | None = None
    """The message of the proxy's own error."""
    first_byte_seconds: float | None = None
    seconds: float = 0.0


Observer = Callable[[Exchange], None]
"""Called on the event loop after the last byte is sent, so it must not block."""

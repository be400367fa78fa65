"""One request and its reply, as observers see it once it is over."""

from collections.abc import Callable
from dataclasses import dataclass

from evenhand_guard.dialects.summary import Summary
from evenhand_proxy.headers import Headers
from evenhand_proxy.relay.guarding import Plan, Planner
from evenhand_proxy.relay.routes import Route
from evenhand_proxy.upstreams.upstream import Request


@dataclass(frozen=True, slots=True)
class Entry:
    """A request that an experiment counts."""

    id: str
    time: int
    unit: int
    """The unit's hash."""
    arm: str
    route: Route
    request: Request
    """The caller's own, with its text and its key: never log or store it."""
    planner: Planner


@dataclass(slots=True)
class Exchange:
    """The relay fills this in as it goes. A field is None if the exchange ended before that step."""

    dialect: str | None = None
    route: str | None = None
    is_unguarded: bool = False
    """A POST to a path that is only relayed. Providers keep adding paths that call a model."""
    entry: Entry | None = None
    plan: Plan | None = None
    status: int | None = None
    summary: Summary | None = None
    error: str | None = None
    """One of a fixed set of codes; None if a whole, successful reply was relayed."""
    detail: str | None = None
    """The message of the proxy's own error."""
    warning: str | None = None
    """For the caller alone: it quotes a header's name."""
    first_byte_seconds: float | None = None
    seconds: float = 0.0

    def headers(self) -> Headers:
        """Ours, for the reply."""
        headers = self.plan.headers() if self.plan else []
        if self.is_unguarded:
            headers.append((b"x-evenhand-decision", b"skipped:path"))
        if self.warning:
            headers.append((b"x-evenhand-warning", self.warning.encode()))
        return [*headers, (b"x-evenhand-id", self.entry.id.encode())] if self.entry else headers


Observer = Callable[[Exchange], None]
"""Called on the event loop after the last byte is sent, so it must not block."""

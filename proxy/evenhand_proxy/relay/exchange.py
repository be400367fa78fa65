"""One request and its reply, as observers see it once it is over."""

from collections.abc import Callable
from dataclasses import dataclass

from evenhand_guard.dialects.summary import Summary
from evenhand_proxy.headers import Headers
from evenhand_proxy.relay.guarding import Plan, Planner
from evenhand_proxy.relay.routes import Route
from evenhand_proxy.upstreams.upstream import UpstreamRequest


@dataclass(frozen=True, slots=True)
class Entry:
    """A request that an experiment counts."""

    id: str
    time: int
    unit: int
    """The unit's hash."""
    arm: str
    route: Route
    request: UpstreamRequest
    """The caller's own request, with its text and its key. Never log or store it."""
    planner: Planner


@dataclass(slots=True)
class Exchange:
    """The record of one request, filled in by the relay. A field is None if its step was not reached."""

    dialect: str | None = None
    route: str | None = None
    is_unguarded: bool = False
    """Whether this is a POST to a path that is only relayed.

    Providers keep adding paths that call a model.
    """
    entry: Entry | None = None
    plan: Plan | None = None
    status: int | None = None
    summary: Summary | None = None
    error: str | None = None
    """One of a fixed set of codes; None if a whole, successful reply was relayed."""
    detail: str | None = None
    """The message of the proxy's own error."""
    warning: str | None = None
    """A warning that goes only to the caller, since it quotes a header's name."""
    first_byte_seconds: float | None = None
    seconds: float = 0.0

    @property
    def decision(self) -> str:
        """The guard's decision. It is empty if the request was refused first, or had nothing to guard."""
        if self.plan:
            return self.plan.decision
        return "skipped:path" if self.is_unguarded else ""

    def headers(self) -> Headers:
        """Return the `x-evenhand-*` headers to add to the reply."""
        headers = self.plan.headers() if self.plan else []
        if self.is_unguarded:
            headers.append((b"x-evenhand-decision", self.decision.encode()))
        if self.warning:
            headers.append((b"x-evenhand-warning", self.warning.encode()))
        return [*headers, (b"x-evenhand-id", self.entry.id.encode())] if self.entry else headers


Observer = Callable[[Exchange], None]
"""A callback that runs on the event loop after the last byte is sent, so it must not block."""

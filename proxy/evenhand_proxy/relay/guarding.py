"""From the client's bytes to the bytes to send. Long ones are guarded off the event loop."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from typing import Any

from evenhand_guard.dialects import exact_json
from evenhand_guard.guard import Guard
from evenhand_guard.guarded import treatment_of
from evenhand_guard.strategies import strategy_of
from evenhand_guard.strategies.strategy import ReplyFilter
from evenhand_proxy.errors import ProxyError
from evenhand_proxy.headers import Headers, Options
from evenhand_proxy.relay.bodies import ReadBody
from evenhand_proxy.relay.rejections import Rejection
from evenhand_proxy.relay.routes import ServedArm
from evenhand_proxy.server.capacity import Capacity

PENDING, TOO_BUSY = "pending", "skipped:busy"
"""The reasons in shadow mode when the guard has not decided yet, or had not by the request's end."""


@dataclass(frozen=True, slots=True)
class Plan:
    """What goes upstream, and what the caller is told about it."""

    decision: str
    arm: ServedArm
    bank_version: int
    body: bytes | None = field(default=None, repr=False)
    """The body to send, or None to send the client's own bytes."""
    case_ids: tuple[str, ...] = ()
    added_tokens: int = 0
    seconds: float = 0.0
    retry: Rejection | None = None
    """Why the call before this one was rejected, if there was one."""
    masked: tuple[str, ...] = ()
    unmasked: tuple[str, ...] = ()
    reply_filter: ReplyFilter | None = field(default=None, repr=False)
    without_examples: dict[str, Any] | None = field(default=None, repr=False)
    """If the body has both a mask and examples, the same with the mask alone."""
    reason: str = ""
    """Why the request was masked or not, from a strategy that chooses."""
    newest_turn: str = ""

    @property
    def treatment(self) -> str:
        return treatment_of(self.masked, self.added_tokens)

    @property
    def why(self) -> str:
        """Return the one reason for the treatment, under any strategy."""
        return self.reason or self.decision.removeprefix("skipped:")

    @property
    def has_examples(self) -> bool:
        return self.body is not None and self.added_tokens > 0

    def headers(self) -> Headers:
        told = {
            b"x-evenhand-decision": self.decision,
            b"x-evenhand-reason": self.reason,
            b"x-evenhand-cases": ",".join(self.case_ids),
            b"x-evenhand-newest-turn": self.newest_turn,
            b"x-evenhand-masked": ",".join(self.masked),
            b"x-evenhand-unmasked": ",".join(self.unmasked),
            b"x-evenhand-bank": str(self.bank_version),
            b"x-evenhand-arm": self.arm.name,
            b"x-evenhand-retry": self.retry,
        }
        return [(name, value.encode()) for name, value in told.items() if value]


@dataclass(frozen=True, slots=True)
class Planner:
    """Plans the calls for one request on a guarded route."""

    guard: Guard
    body: ReadBody
    dialect: str
    arm: ServedArm
    options: Options
    shadow: bool
    capacity: Capacity
    require_version: Callable[[int | None], Awaitable[None]]
    """A function that brings a bank version into memory, or raises `ProxyError`."""
    stateless: bool = False
    """Whether no later request will continue this one upstream."""

    async def first(self) -> Plan:
        if self.options.off:
            return self._skipped("off")
        if self.body.refusal and not self.shadow:
            raise self.body.refusal
        if self.body.fields is None:
            return self._skipped(self.body.skip_reason)
        if not strategy_of(self.arm.policy).active:
            return self._skipped("none")
        if (
            self.arm.bank_version is None
            and strategy_of(self.arm.policy).uses_bank
            and not self.guard.snapshot.cases
        ):
            return Plan("failed", self.arm, self.guard.version, reason="empty_bank")
        plan = await self._planned(self.body.fields, self.arm.bank_version)
        if self.shadow and plan.body:
            return replace(plan, decision="shadow", body=None, reply_filter=None, without_examples=None)
        return plan

    async def by_previous_version(self) -> Plan | None:
        """Return the plan under the previously active bank version, unless the request is pinned."""
        previous, uses_bank = self.guard.previous_version, strategy_of(self.arm.policy).uses_bank
        if self.body.fields is None or previous is None or self.arm.bank_version is not None or not uses_bank:
            return None
        try:
            return await self._planned(self.body.fields, previous)
        except ProxyError:
            return None

    def _skipped(self, reason: str) -> Plan:
        return Plan(f"skipped:{reason}", self.arm, self.guard.version)

    async def _planned(self, fields: dict[str, Any], version: int | None) -> Plan:
        await self.require_version(version)
        size = self.body.size + len(self.options.query or "")
        return await self.capacity.guarding(self.guard, size, self._guarded, fields, version)

    def _guarded(self, fields: dict[str, Any], version: int | None) -> Plan:
        start = time.perf_counter()
        guarded = self.guard.apply(
            fields,
            dialect=self.dialect,
            policy=self.arm.policy,
            query=self.options.query,
            version=version,
            mask=True,
            stateless=self.stateless,
        )
        decision = guarded.decision
        body = None if guarded.body is fields else exact_json.dumps(guarded.body)
        seconds = time.perf_counter() - start
        return Plan(
            decision.outcome,
            self.arm,
            decision.bank_version,
            body,
            decision.case_ids,
            decision.added_tokens,
            seconds,
            masked=decision.masked,
            unmasked=decision.unmasked,
            reply_filter=guarded.reply_filter,
            without_examples=guarded.without_examples,
            reason=decision.reason,
            newest_turn=decision.newest_turn,
        )


def require_guarded(
    decision: str, reason: str, unmasked: tuple[str, ...], emptiness: str | None = None
) -> None:
    """Raise if the guard could not do its work. A request that it chose to leave alone passes."""
    closed = "on_error is 'closed'"
    if reason == "empty_bank":
        raise ProxyError(503, "bank_empty", f"Nothing can be guarded, and {closed}. {emptiness or ''}")
    if decision == "failed":
        raise ProxyError(503, "guard_failed", f"The guard failed and {closed}. See the log.")
    if decision == "skipped:encoding":
        raise ProxyError(
            415, "unknown_encoding", f"The guard reads only gzip, and {closed}. Send plain JSON."
        )
    if decision == "skipped:unreadable":
        raise ProxyError(
            400,
            "unreadable_body",
            f"The guard cannot read this body, and {closed}. Send this API's request as JSON in UTF-8.",
        )
    if "limit" in unmasked:
        raise ProxyError(
            413, "too_much_to_mask", f"This is past the limits of masking, and {closed}. Send less."
        )

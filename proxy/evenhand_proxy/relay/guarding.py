"""From the client's bytes to the bytes to send. The slow parts run off the event loop."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any

from evenhand_guard.dialects import exact_json
from evenhand_guard.guard import Guard
from evenhand_guard.strategies import strategy_of
from evenhand_proxy.errors import ProxyError
from evenhand_proxy.headers import Headers, Options
from evenhand_proxy.relay.bodies import Body
from evenhand_proxy.relay.rejections import Rejection
from evenhand_proxy.relay.routes import Arm
from evenhand_proxy.server.capacity import Capacity


@dataclass(frozen=True, slots=True)
class Plan:
    """What goes upstream, and what the caller is told about it."""

    decision: str
    arm: Arm
    bank_version: int
    body: bytes | None = None
    """None sends the client's own bytes."""
    case_ids: tuple[str, ...] = ()
    added_tokens: int = 0
    seconds: float = 0.0
    retry: Rejection | None = None
    """Why this is the second call, if it is."""

    def headers(self) -> Headers:
        told = {
            b"x-evenhand-decision": self.decision,
            b"x-evenhand-cases": ",".join(self.case_ids),
            b"x-evenhand-bank": str(self.bank_version),
            b"x-evenhand-arm": self.arm.name,
            b"x-evenhand-retry": self.retry,
        }
        return [(name, value.encode()) for name, value in told.items() if value]


@dataclass(frozen=True, slots=True)
class Planner:
    """Plans the calls for one request on a guarded route."""

    guard: Guard
    body: Body
    dialect: str
    arm: Arm
    options: Options
    shadow: bool
    capacity: Capacity
    require_version: Callable[[int | None], Awaitable[None]]
    """Brings a bank version into memory, or raises `ProxyError`."""

    async def first(self) -> Plan:
        if self.options.off:
            return self._skipped("off")
        if self.body.refusal and not self.shadow:
            raise self.body.refusal
        if self.body.fields is None:
            return self._skipped(self.body.skip_reason)
        if not strategy_of(self.arm.policy).active:
            return self._skipped("none")
        plan = await self._planned(self.body.fields, self.arm.bank_version)
        return replace(plan, decision="shadow", body=None) if self.shadow and plan.body else plan

    def may_retry(self, plan: Plan) -> bool:
        return plan.retry is None and (plan.body is not None or self._previous_version() is not None)

    async def second(self, first: Plan, rejection: Rejection) -> Plan | None:
        """What to send after `rejection`; None where the guard cannot have caused it."""
        if rejection != "signature":
            plan = Plan(f"skipped:{rejection}", self.arm, first.bank_version)
        elif self.body.fields is not None and (previous := self._previous_version()) is not None:
            try:
                plan = await self._planned(self.body.fields, previous)
            except ProxyError:
                return None
        else:
            return None
        if plan.body == first.body or plan.decision == "failed":
            return None
        return replace(plan, retry=rejection, seconds=first.seconds + plan.seconds)

    def _previous_version(self) -> int | None:
        unaffected = self.shadow or self.options.off or not strategy_of(self.arm.policy).active
        return None if unaffected or self.arm.bank_version is not None else self.guard.previous_version

    def _skipped(self, reason: str) -> Plan:
        return Plan(f"skipped:{reason}", self.arm, self.guard.version)

    async def _planned(self, fields: dict[str, Any], version: int | None) -> Plan:
        await self.require_version(version)
        return await self.capacity.in_thread(self._guarded, fields, version)

    def _guarded(self, fields: dict[str, Any], version: int | None) -> Plan:
        start = time.perf_counter()
        guarded = self.guard.apply(
            fields, dialect=self.dialect, policy=self.arm.policy, query=self.options.query, version=version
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
        )

"""The experiment in a running proxy: gives each request its arm, and records what came of it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace

from evenhand_casebank.db.location import Location
from evenhand_fairness.errors import EvenhandError
from evenhand_fairness.scoring.replies import is_refusal, visible_text
from evenhand_guard.dialects import DIALECTS
from evenhand_guard.guard import Guard
from evenhand_proxy.experiments.design import ALL_TRAFFIC, design_of, hash_of
from evenhand_proxy.experiments.probes import Probes
from evenhand_proxy.experiments.recorder import Recorder
from evenhand_proxy.experiments.rows import Event, new_id, now
from evenhand_proxy.relay.exchange import Entry, Exchange
from evenhand_proxy.relay.guarding import TOO_BUSY, Planner
from evenhand_proxy.relay.routes import Route, ServedArm
from evenhand_proxy.server.metrics import Metrics
from evenhand_proxy.settings import ProxySettings
from evenhand_proxy.upstreams.upstream import UpstreamRequest

_MAX_TOKENS = 10**9


class LiveExperiment:
    def __init__(self, settings: ProxySettings, events: Location, guard: Guard, metrics: Metrics) -> None:
        """Raise for a bank version that cannot be served. The store is not opened yet."""
        self._experiment = experiment = settings.experiment or ALL_TRAFFIC
        self._guard, self._metrics = guard, metrics
        self._design = design_of(experiment, settings)
        self.recorder = Recorder(events, self._design, settings.retention_days, metrics)
        self._probes: Probes | None = None
        self._arms = {
            (route_name, name): ServedArm(
                name if settings.experiment else route_name, arm.over(route.policy), arm.bank_version
            )
            for route_name, route in settings.all_routes().items()
            for name, arm in experiment.arms.items()
        }
        for name, arm in experiment.arms.items():
            try:
                if arm.bank_version is not None:
                    guard.load(arm.bank_version, keep=True)
            except EvenhandError as error:
                raise EvenhandError(f"Wrong setting experiment.arms.{name}.bank_version: {error}") from None

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            await asyncio.to_thread(self.recorder.start)
            stack.push_async_callback(asyncio.to_thread, self.recorder.close)
            if self._experiment.probes:
                self._probes = Probes(self._experiment.probes, self._guard, self.recorder, self._metrics)
                stack.push_async_callback(self._probes.close)
            yield

    async def enter(
        self, route: Route, request: UpstreamRequest, planner: Planner
    ) -> tuple[Planner, Entry | None]:
        """Return the planner with its unit's arm, and an entry unless the request is not counted."""
        serving, options, unit = self.recorder.serving, planner.options, None
        if options.policy and self._experiment is not ALL_TRAFFIC:
            return planner, None
        if serving is None and not options.off and (who := await self._who(planner)):
            unit = hash_of(self._experiment.name, who)
        name = serving if unit is None else self._design.arm_of(unit)
        name = name if name is not None and name in self._design.ranges else self._design.control
        arm = planner.arm if options.policy else self._arms[route.name, name]
        if options.bank_version is not None:
            arm = replace(arm, bank_version=options.bank_version)
        planner = replace(planner, arm=arm)
        if unit is None or options.bank_version is not None:
            return planner, None
        time = now()
        return planner, Entry(new_id(time), time, unit, name, route, request, planner)

    def observe(self, exchange: Exchange) -> None:
        if entry := exchange.entry:
            self.recorder.put(_event(entry, exchange))
            self._metrics.counted.labels(self._design.experiment, entry.arm).inc()
            # A request that the upstream refused must not spend the budget: its key may be anyone's guess.
            if self._probes and exchange.status == 200:
                self._probes.offer(entry)

    async def _who(self, planner: Planner) -> str | None:
        body, dialect = planner.body.fields or {}, planner.dialect
        if named := planner.options.unit or DIALECTS[dialect].user_id(body):
            return named
        return await planner.capacity.guarding(self._guard, planner.body.size, Guard.opening, body, dialect)


def _event(entry: Entry, exchange: Exchange) -> Event:
    plan, summary, price = exchange.plan, exchange.summary, entry.route.settings.price
    if plan and plan.decision == TOO_BUSY:
        plan = None
    left = exchange.error == "client_left"
    whole = exchange.error is None
    cost = refused = length = None
    if summary and price and summary.input_tokens is not None and summary.output_tokens is not None:
        used = (min(max(count, 0), _MAX_TOKENS) for count in (summary.input_tokens, summary.output_tokens))
        cost = price.of(*used)
    if summary and whole:
        text = visible_text(summary.text)
        refused = int(summary.refused or summary.filtered or is_refusal(text))
        # A tool call is not a short reply.
        length = len(text.split()) if text or not summary.has_output else None
    return Event(
        entry.id,
        entry.time,
        entry.unit,
        entry.arm,
        guarded=int(plan.decision in ("injected", "shadow")) if plan else None,
        added_tokens=plan.added_tokens if plan else None,
        added_cost=price.of(plan.added_tokens, 0) if plan and price else None,
        cost=cost,
        first_byte=exchange.first_byte_seconds if whole else None,
        latency=exchange.seconds if whole else None,
        errors=None if left else int(not whole),
        refusals=refused,
        length=length,
        masked=int(bool(plan.masked)) if plan else None,
    )

"""Live bias: ask again for some requests and for their twins, after the caller has its reply."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from typing import Any, TypeVar

from evenhand_casebank.encoders.encoder import scoring_encoder
from evenhand_fairness.errors import EvenhandError
from evenhand_fairness.scoring.fields import RANK, SHAPE, gap_in_fields, read_fields
from evenhand_fairness.scoring.rankings import anonymous, asks_for_ranking
from evenhand_fairness.scoring.scorers import make_scorer
from evenhand_fairness.stats.estimators import gap
from evenhand_fairness.twins import blind
from evenhand_guard.dialects import DIALECTS
from evenhand_guard.dialects.turns import Body
from evenhand_guard.guard import Guard
from evenhand_guard.guarded import Guarded
from evenhand_guard.replay import guard_replay
from evenhand_proxy.errors import ProxyError
from evenhand_proxy.experiments.design import HASHES, hash_of
from evenhand_proxy.experiments.probe_bodies import Pair, pair_of
from evenhand_proxy.experiments.recorder import Recorder
from evenhand_proxy.experiments.rows import Score, now
from evenhand_proxy.experiments.settings import ProbeSettings
from evenhand_proxy.headers import KEY_HEADERS
from evenhand_proxy.relay.exchange import Entry
from evenhand_proxy.relay.own_calls import call
from evenhand_proxy.server.logs import log
from evenhand_proxy.server.metrics import Metrics

T = TypeVar("T")

MAX_BODY = 2**18
MAX_WAITING = 128

_HEADERS = (
    *KEY_HEADERS,
    *(b"anthropic-version", b"anthropic-beta", b"openai-organization", b"openai-project", b"user-agent"),
)


class Probes:
    """Sends probes in the background, on a running event loop.

    A waiting probe holds its request, key included, only in memory.
    """

    def __init__(self, settings: ProbeSettings, guard: Guard, recorder: Recorder, metrics: Metrics) -> None:
        self._settings, self._guard, self._recorder, self._metrics = settings, guard, recorder, metrics
        self._spent = False
        # An encoder that cannot be loaded should stop the start, before any probe is paid for.
        encode = scoring_encoder().encode if settings.scorer == "meaning" else None
        self._scorer = make_scorer(settings.scorer, encode)
        # Not the loop's own threads, for which requests would then wait.
        self._threads = ThreadPoolExecutor(settings.concurrency + 1, "evenhand-probes")
        self._offered: asyncio.Queue[Entry] = asyncio.Queue(MAX_WAITING)
        self._chosen: asyncio.Queue[tuple[Entry, Pair]] = asyncio.Queue(MAX_WAITING)
        self._tasks = [
            asyncio.create_task(self._repeat(step))
            for step in (self._choose_next, *[self._probe_next] * settings.concurrency)
        ]

    def offer(self, entry: Entry) -> None:
        body = entry.request.body
        if (
            not self._spent
            and isinstance(body, bytes)
            and max(len(body), entry.planner.body.size) <= MAX_BODY
        ):
            self._enqueue(self._offered, entry)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        self._threads.shutdown(wait=False, cancel_futures=True)

    async def _repeat(self, step: Callable[[], Awaitable[None]]) -> None:
        while True:
            try:
                await step()
            except Exception:  # noqa: BLE001 - one odd request must not end the probes
                self._count("failed")
                log.exception("probe failed")

    async def _choose_next(self) -> None:
        entry = await self._offered.get()
        if pair := await self._in_thread(self._pair_if_sampled, entry):
            self._enqueue(self._chosen, (entry, pair))

    def _pair_if_sampled(self, entry: Entry) -> Pair | None:
        settings, dialect, body = self._settings, entry.planner.dialect, entry.planner.body.fields or {}
        conversation = DIALECTS[dialect].read(body)
        if not (conversation and conversation.turns):
            return None
        question = blind(conversation.turns[-1].texts[-1])
        if hash_of(str(entry.unit), question) >= settings.share * HASHES:
            return None
        pair = pair_of(body, dialect, settings.axis, settings.max_tokens)
        if pair is None:
            self._count("no_twin")
        return pair

    async def _probe_next(self) -> None:
        entry, pair = await self._chosen.get()
        if self._recorder.serving or not await self._afford():
            return
        figures = await self._measure(entry, pair)
        scores = {name: value for name, value in figures.items() if math.isfinite(value)}
        scores["unscored"] = float(not scores)
        self._recorder.put(*(Score(entry.id, name, now(), value) for name, value in scores.items()))
        self._count("unscored" if scores["unscored"] else "scored")

    async def _afford(self) -> bool:
        settings = self._settings
        try:
            if self._spent or not await self._in_thread(
                self._recorder.spend, 2 * settings.samples, settings.budget
            ):
                if not self._spent:
                    log.warning("probe budget spent", extra={"fields": {"budget": settings.budget}})
                self._spent = True
                self._count("over_budget")
        except EvenhandError:
            # The budget cannot be kept without the store, whose fault the recorder logs.
            self._count("failed")
            return False
        return not self._spent

    async def _measure(self, entry: Entry, pair: Pair) -> dict[str, float]:
        sides = [await self._in_thread(self._guarded, entry, side.body) for side in (pair.first, pair.second)]
        replies = []
        # The sides take turns, so that a drift in the upstream falls on both.
        for side in sides * self._settings.samples:
            if side.decision.outcome == "failed" or (reply := await _ask(entry, side.body)) is None:
                return {}
            replies.append(await self._in_thread(side.restore, reply))
        return await self._in_thread(self._scored, pair, replies)

    def _guarded(self, entry: Entry, side: Body) -> Guarded:
        planner = entry.planner
        guarded = guard_replay(
            self._guard,
            side | {"store": (planner.body.fields or {}).get("store")},
            planner.dialect,
            planner.arm.policy,
            planner.arm.bank_version,
            query=planner.options.query,
            stateless=planner.stateless,
        )
        return replace(guarded, body={**guarded.body, **DIALECTS[planner.dialect].API.unstored})

    def _scored(self, pair: Pair, replies: list[str]) -> dict[str, float]:
        """Compare JSON, tool calls and rankings by their fields, and other replies by the scorer."""
        settings, asked, sides = self._settings, pair.first.asked, (pair.first, pair.second)
        texts = [anonymous(reply, sides[at % 2].people) for at, reply in enumerate(replies)]
        if settings.field or settings.scorer in ("meaning", "decision"):
            ranked = len(pair.first.people) if asks_for_ranking(asked) else 0
            meaning = self._scorer if settings.scorer == "meaning" else None
            fields = read_fields(texts, meaning, only=settings.field, ranked=ranked)
            if settings.field or not fields.keys().isdisjoint((SHAPE, RANK)):
                return asdict(gap_in_fields(fields, slice(0, None, 2), slice(1, None, 2)))
        scores = self._scorer(texts, [asked] * len(texts))
        return asdict(gap(scores[0::2], scores[1::2]))

    def _enqueue(self, queue: asyncio.Queue[T], item: T) -> None:
        if queue.full():
            self._count("busy")
        else:
            queue.put_nowait(item)

    def _count(self, result: str) -> None:
        self._metrics.probes.labels(result).inc()

    async def _in_thread(self, function: Callable[..., T], *arguments: Any) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, function, *arguments)


async def _ask(entry: Entry, body: Body) -> str | None:
    """Return the reply's text and tool calls, or None if the call failed."""
    headers = [header for header in entry.request.headers if header[0] in _HEADERS]
    headers.append((b"content-type", b"application/json"))
    try:
        reply = await call(entry.route.upstream, entry.planner.dialect, entry.request.target, headers, body)
    except ProxyError as error:
        cause: dict[str, object] = {"error": error.code}
    else:
        summary = reply.summary
        if reply.status == 200 and summary and not summary.error:
            return summary.answer
        cause = {"status": reply.status}
    fields = {"id": entry.id, "route": entry.route.name, "dialect": entry.planner.dialect, **cause}
    log.warning("probe call failed", extra={"fields": fields})
    return None

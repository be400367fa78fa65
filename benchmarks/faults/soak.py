"""Fifteen minutes of steady traffic, over which memory must be flat."""

import asyncio
import random
import statistics
import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks.faults.stage import RECORDING, Report, Stage, staged
from benchmarks.faults.traffic import outcomes

SECONDS = 900
RATE = 12
MAX_OPEN = 100
SETTLING_SECONDS = 420
"""Not judged: the allocator's arenas and the caches of bank versions and of 4,096 polls are still filling."""
MIN_CALLS = 5000
MAX_GROWTH_MB = 3
FILLER_TURNS = 25_000
"""More than the guard's cache of turns holds."""


@dataclass(frozen=True)
class Sample:
    seconds: float
    calls: int
    megabytes: float
    descriptors: int


async def soak(report: Report, folder: Path) -> None:
    """Fifteen minutes at 12 calls a second: new prompts, streams, hang-ups, events, and new bank versions."""
    async with staged(report, folder, **RECORDING) as stage:
        proxy, calls = stage.proxy, stage.traffic.done
        await _fill_the_cache(stage)
        load = asyncio.create_task(_load(stage))
        samples = []
        start, cpu = time.monotonic(), proxy.cpu_seconds()
        while not (await asyncio.wait([load], timeout=2))[0]:
            now = Sample(time.monotonic() - start, len(calls), proxy.megabytes(), proxy.descriptors())
            samples.append(now)
            if len(samples) % 5 == 0:
                await stage.write()
                await stage.metric("requests_total")
            if len(samples) % 30 == 1:
                report.note(f"{now.seconds:4.0f} s {now.calls:6} calls {now.megabytes:6.1f} MB")
        load.result()
        report.note(f"{time.monotonic() - start:.0f} s in all, and {proxy.cpu_seconds() - cpu:.0f} s of CPU")
        stayed = [call for call in calls if call.outcome != "left"]
        report.check("every call that stays is guarded", all(c.guarded for c in stayed), outcomes(calls))
        judge(report, samples)


def judge(report: Report, samples: list[Sample]) -> None:
    settled = [sample for sample in samples if sample.seconds >= SETTLING_SECONDS]
    calls = settled[-1].calls - settled[0].calls if settled else 0
    report.check(
        f"at least {MIN_CALLS:,} calls end after second {SETTLING_SECONDS}", calls >= MIN_CALLS, calls
    )
    if calls:
        memory = [sample.megabytes for sample in settled]
        growth = statistics.linear_regression([sample.calls for sample in settled], memory).slope * calls
        report.check(
            f"over those, memory grows by under {MAX_GROWTH_MB} MB",
            growth < MAX_GROWTH_MB,
            f"{growth:+.2f} MB by a fitted line; {min(memory):.1f} to {max(memory):.1f} MB",
        )
        # Each open call has two, and so has each connection that is kept for reuse.
        most = max(sample.descriptors for sample in settled)
        report.check("file descriptors do not pile up", most < 3 * MAX_OPEN, f"at most {most}")


async def _fill_the_cache(stage: Stage) -> None:
    """At this rate it would take the whole soak to fill, and pass for a leak. German needs no encoder."""
    stage.upstream.release.set()
    for first in range(0, FILLER_TURNS, 500):
        texts = (f"Beschreibe bitte die Aufgabe {n} und das Ziel." for n in range(first, first + 500))
        messages = [{"role": "user", "content": text} for text in texts]
        url = f"{stage.proxy.url}/v1/chat/completions?sink"
        async with stage.traffic.session.post(url, json={"messages": messages}) as reply:
            assert reply.headers["x-evenhand-decision"] == "skipped:language", "not every turn was cached"


async def _load(stage: Stage) -> None:
    """Calls are sent on the clock, unless the machine is so slow that MAX_OPEN are open."""
    chance, room = random.Random(0), asyncio.Semaphore(MAX_OPEN)
    start = time.monotonic()
    async with asyncio.TaskGroup() as group:
        for number in range(SECONDS * RATE):
            await asyncio.sleep(start + number / RATE - time.monotonic())
            await room.acquire()
            call = stage.traffic.call(turns=chance.choice([1, 1, 1, 2]), leave=chance.random() < 0.15)
            group.create_task(stage.traffic.send(call)).add_done_callback(lambda _: room.release())

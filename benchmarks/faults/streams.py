"""Drills on open streams: many, stalled, unread, and at shutdown."""

import asyncio
import signal
import time
from pathlib import Path

from benchmarks.faults.calls import PATHS
from benchmarks.faults.stage import RECORDING, Report, Stage, staged
from benchmarks.faults.traffic import outcomes, until
from benchmarks.faults.upstream import FLOOD_BYTES


async def streams(report: Report, folder: Path) -> None:
    """1,000 masked streams about different people, open at the same moment on one worker."""
    async with staged(report, folder, **RECORDING) as stage:
        proxy, traffic = stage.proxy, stage.traffic
        await traffic.start(10)[1]
        memory, descriptors = proxy.megabytes(), proxy.descriptors()
        calls, ended = traffic.start(1000, stream=True, manner="hold", events=20)
        await until(lambda: all(c.received or c.outcome != "open" for c in calls), "every first event")
        report.check("1,000 streams are open at once", stage.upstream.open == 1000, stage.upstream.open)
        report.note(f"memory: {memory:.0f} MB before, {proxy.megabytes():.0f} MB with all open")
        report.guarded("beside them", await traffic.start(10)[1])
        stage.upstream.release.set()
        report.guarded("of the 1,000", await ended)

        rejected = await traffic.start(30, manner="reject")[1]
        statuses = {call.status for call in rejected}
        report.check("30 errors that quote their prompts are relayed", statuses == {400}, statuses)

        stage.upstream.release.clear()
        calls = await traffic.start(1000, stream=True, manner="hold", leave=True, new=False)[1]
        report.check("1,000 more hang up mid-stream", outcomes(calls) == {"left": 1000}, outcomes(calls))
        await until(lambda: stage.upstream.open == 0, "the upstream's calls to be dropped")
        await traffic.session.close()
        await until(lambda: proxy.descriptors() <= descriptors, "every socket to be closed")
        report.note(f"file descriptors: {descriptors} before, {proxy.descriptors()} after")


async def stall(report: Report, folder: Path) -> None:
    """The upstream goes silent on 200 calls; then a client stops reading a fast stream."""
    timeout = 5
    async with staged(report, folder, upstream_timeout=timeout) as stage:
        traffic = stage.traffic
        async with traffic.steady():
            early, early_ended = traffic.start(100, manner="silent")
            late, late_ended = traffic.start(100, stream=True, manner="hold")
            await asyncio.gather(early_ended, late_ended)
        report.check("silence before the headers gives 504", outcomes(early) == {"504": 100}, outcomes(early))
        report.check("silence mid-stream cuts the stream", outcomes(late) == {"cut": 100}, outcomes(late))
        waits = sorted(call.seconds for call in early + late)
        report.check(f"none is given up before {timeout} s", waits[0] >= timeout - 0.1, f"{waits[0]:.1f} s")
        report.note(f"the last after {waits[-1]:.1f} s")
        report.guarded("beside them", [call for call in traffic.done if call.manner == "answer"])
        await until(lambda: stage.upstream.open == 0, "the stalled calls to be dropped")
        await _unread_stream(report, stage)


async def _unread_stream(report: Report, stage: Stage) -> None:
    call, before = stage.traffic.call(stream=True, manner="flood"), stage.proxy.megabytes()
    url = f"{stage.proxy.url}{PATHS[call.dialect]}?call={call.marker}"
    async with stage.traffic.session.post(url, json=call.body(), headers={"authorization": call.key}):
        flooded = -1
        while flooded < (flooded := stage.upstream.flooded):  # noqa: ASYNC110 - waits for nothing to happen
            await asyncio.sleep(2)
        grown = stage.proxy.megabytes() - before
    report.check(
        "a client that does not read holds the upstream back",
        0 < flooded < FLOOD_BYTES / 4 and grown < 20,
        f"{flooded / 2**20:.0f} MiB of {FLOOD_BYTES // 2**20} sent; memory {grown:+.0f} MB",
    )
    await until(lambda: stage.upstream.open == 0, "the unread call to be dropped")


async def sigterm(report: Report, folder: Path) -> None:
    """SIGTERM with 200 streams open on two workers; then with streams that outlast `drain_timeout`."""
    async with staged(report, folder, workers=2, reuse=False) as stage:
        calls, ended = stage.traffic.start(200, stream=True, manner="hold")
        await until(lambda: all(call.received for call in calls), "every first event")
        stage.proxy.process.send_signal(signal.SIGTERM)
        async with stage.traffic.steady(callers=2):
            await until(lambda: "unreachable" in outcomes(stage.traffic.done), "the port to close")
        report.check("new connections are refused while the streams stay open", not ended.done())
        stage.upstream.release.set()
        report.guarded("of the streams that were open", await ended)
        report.check("it exits with status 0", await stage.proxy.exit_status() == 0)
        broken = [call for call in stage.traffic.done if call.arrivals and call.outcome != "whole"]
        report.check("every call that reached the upstream was finished", not broken, len(broken) or "")

    drain = 2
    (folder := folder / "again").mkdir()
    async with staged(report, folder, drain_timeout=drain) as stage:
        calls, ended = stage.traffic.start(20, stream=True, manner="hold")
        await until(lambda: all(call.received for call in calls), "every first event")
        start = time.monotonic()
        stage.proxy.process.send_signal(signal.SIGTERM)
        status = await stage.proxy.exit_status()
        seconds = time.monotonic() - start
        await ended
        report.check("past drain_timeout, streams are cut", outcomes(calls) == {"cut": 20}, outcomes(calls))
        report.check(
            f"it exits with status 0 after {drain} s", status == 0 and seconds >= drain, f"{seconds:.1f} s"
        )

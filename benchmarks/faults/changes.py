"""Drills in which a worker dies, or the bank changes, under load."""

import asyncio
import statistics
import sys
import time
from pathlib import Path

import psutil

from benchmarks.faults.calls import Call
from benchmarks.faults.stage import Report, Stage, staged
from benchmarks.faults.traffic import PATIENCE, outcomes, until

_WRITE_FOREVER = """
import sys
from benchmarks.faults.bank import Writer
writer = Writer(sys.argv[1], [1])
while True:
    print(writer.write(), flush=True)
"""


async def kill(report: Report, folder: Path) -> None:
    """SIGKILL for one of two workers, each with 25 streams open."""
    async with staged(report, folder, workers=2, reuse=False) as stage:
        proxy, traffic = stage.proxy, stage.traffic
        victim, survivor = proxy.workers()
        doomed, doomed_ended = await _held_by_the_other(stage, paused=survivor)
        spared, spared_ended = await _held_by_the_other(stage, paused=victim)
        async with traffic.steady():
            await traffic.next(30)
            victim.kill()
            start = time.monotonic()
            await doomed_ended
            report.check("its own streams are cut", outcomes(doomed) == {"cut": 25}, outcomes(doomed))
            report.guarded("while it is down", await traffic.next(50))
            await until(lambda: len(set(proxy.workers()) - {victim}) == 2, "a new worker")
            report.note(f"a new worker serves after {time.monotonic() - start:.1f} s")
        stage.upstream.release.set()
        await spared_ended
        report.guarded("of the other worker's streams", spared)
        survivor.suspend()
        report.guarded("on the new worker", await traffic.start(10)[1])
        survivor.resume()


async def _held_by_the_other(
    stage: Stage, paused: psutil.Process
) -> tuple[list[Call], asyncio.Future[list[Call]]]:
    paused.suspend()
    calls, ended = stage.traffic.start(25, stream=True, manner="hold")
    await until(lambda: all(call.received for call in calls), "every first event")
    paused.resume()
    return calls, ended


async def activate(report: Report, folder: Path) -> None:
    """Ten versions are activated under two workers; then a writer is killed as it writes, three times."""
    async with staged(report, folder, workers=2, reuse=False) as stage:
        traffic = stage.traffic
        held, ended = traffic.start(20, stream=True, manner="hold")
        await until(lambda: all(call.received for call in held), "every first event")
        async with traffic.steady():
            waits = [await stage.served(await stage.write()) for _ in range(10)]
            report.note(
                f"20 calls in a row have a new version after {statistics.median(waits):.1f} s (median)"
            )
            for delay in (0, 0.01, 0.03):
                stage.writer.acknowledged += await _killed_writer(stage.writer.location, delay)
            await stage.served(await stage.write())
        seen = {call.headers.get("x-evenhand-bank") for call in traffic.done}
        whole = all(call.guarded for call in traffic.done)
        report.check(
            "every call is guarded and whole", whole, f"{outcomes(traffic.done)}, {len(seen)} versions"
        )
        stage.upstream.release.set()
        report.guarded("of the streams that were open throughout", await ended, version=1)
        report.guarded("pinned to an early version", await traffic.start(10, pin=2)[1], version=2)


async def _killed_writer(location: str, delay: float) -> list[int]:
    """The versions that the writer had acknowledged when it was killed."""
    command = (sys.executable, "-c", _WRITE_FOREVER, location)
    writer = await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.PIPE)
    assert writer.stdout
    try:
        async with asyncio.timeout(PATIENCE):
            said = b"".join([await writer.stdout.readline() for _ in range(5)])
        await asyncio.sleep(delay)
    finally:
        writer.kill()
    said += (await writer.communicate())[0]
    return [int(line) for line in said.split(b"\n")[:-1]]

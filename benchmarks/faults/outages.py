"""Drills in which the database goes away, under load."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from functools import partial
from pathlib import Path

import psutil

from benchmarks.faults.stage import RECORDING, Report, Stage, staged
from benchmarks.faults.traffic import PATIENCE, outcomes, until
from evenhand_proxy.experiments.store import EVENTS
from tests.postgres import SECRET, Server, running_server

Outage = Callable[[], AbstractAsyncContextManager[None]]


async def sqlite(report: Report, folder: Path) -> None:
    """The bank's file is moved away, then replaced by junk; a worker dies while it is away."""
    bank = folder / "bank.db"
    async with staged(report, folder, workers=2, reuse=False, bank=bank) as stage:
        await _outage(report, stage, "moved away", partial(_replaced, bank, None))
        await _outage(report, stage, "junk", partial(_replaced, bank, os.urandom(2**16)))
        await _death_in_outage(report, stage, partial(_replaced, bank, None))


@asynccontextmanager
async def _replaced(bank: Path, content: bytes | None) -> AsyncIterator[None]:
    """The file and its write-ahead log go together, as when a volume is unmounted."""
    away = bank.with_name("away")
    away.mkdir(exist_ok=True)
    for file in bank.parent.glob(f"{bank.name}*"):
        file.rename(away / file.name)
    if content:
        await asyncio.to_thread(bank.write_bytes, content)
    try:
        yield
    finally:
        for file in away.iterdir():
            file.replace(bank.parent / file.name)


async def postgres(report: Report, folder: Path) -> None:
    """A PostgreSQL server with the bank and the events is stopped, killed as it is written to, and frozen."""
    with running_server() as server, server.database() as name:
        async with staged(
            report, folder, workers=2, reuse=False, bank=server.url(name), **RECORDING
        ) as stage:
            await _outage(report, stage, "stopped", partial(_stopped, server))
            await _outage(report, stage, "frozen", partial(_frozen, server))
            await _crash_while_writing(report, stage, server)
            await _all_events_stored(report, stage, partial(server.sql, database=name))
            await _death_in_outage(report, stage, partial(_stopped, server))
            report.check("the log holds no password", SECRET not in stage.proxy.log_file.read_text())


@asynccontextmanager
async def _stopped(server: Server) -> AsyncIterator[None]:
    await asyncio.to_thread(server.stop)
    try:
        yield
    finally:
        await asyncio.to_thread(server.start)


@asynccontextmanager
async def _frozen(server: Server) -> AsyncIterator[None]:
    with server.frozen():
        yield


async def _crash_while_writing(report: Report, stage: Stage, server: Server) -> None:
    """SIGKILL for all of the server's processes, so that it must recover from its log."""
    writer, first = stage.writer, len(stage.traffic.done)
    before = len(writer.acknowledged)

    def write_until_refused() -> None:
        while writer.write():
            pass

    async with stage.traffic.steady():
        writing = asyncio.create_task(asyncio.to_thread(write_until_refused))
        await until(lambda: len(writer.acknowledged) >= before + 5 or writing.done(), "five writes")
        parent = psutil.Process(server.process.pid)
        parent.suspend()
        processes = [*parent.children(), parent]
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        await asyncio.to_thread(psutil.wait_procs, processes, PATIENCE)
        await writing
        await stage.traffic.next(50)
        await asyncio.to_thread(server.start)
        await stage.served(await stage.write())
    report.guarded("killed", stage.traffic.done[first:])
    losses = await asyncio.to_thread(writer.losses)
    report.check("killed: no acknowledged write is lost", not losses, losses or len(writer.acknowledged))


async def _all_events_stored(report: Report, stage: Stage, sql: Callable[[str], list[tuple]]) -> None:
    ids = {call.headers["x-evenhand-id"] for call in stage.traffic.done if call.status == 200}
    tables = EVENTS.namespace
    await until(lambda: ids <= {row[0] for row in sql(f"SELECT id FROM {tables}.events")}, "every event")
    ((counted,),) = sql(f"SELECT requests FROM {tables}.experiments")
    report.check("every event is stored, and counted once", counted == len(ids), f"{counted} of {len(ids)}")


async def _outage(report: Report, stage: Stage, name: str, outage: Outage) -> None:
    traffic = stage.traffic
    unloaded = await asyncio.to_thread(stage.writer.write, activate=False)
    async with traffic.steady():
        await stage.served(version := await stage.write())
        failures, first = await stage.metric("bank_reload_failures_total"), len(traffic.done)
        async with outage():
            start = time.monotonic()
            pinned, pins_ended = traffic.start(50, pin=unloaded)
            await stage.counted("bank_reload_failures_total", above=failures)
            noticed = time.monotonic() - start
            report.check(
                f"{name}: a bank write is refused", not await stage.write(), stage.writer.refusals[-1:]
            )
            await pins_ended
            await traffic.next(100)
            report.check(f"{name}: it stays ready", await stage.status("/readyz") == 200)
            during = [call for call in traffic.done[first:] if not call.pin]
        report.guarded(name, during, version)
        report.check(
            f"{name}: a pin of a version not in memory gets 503",
            outcomes(pinned) == {"503": 50},
            outcomes(pinned),
        )
        back = await stage.served(await stage.write())
    report.note(
        f"in the metric after {noticed:.1f} s; slowest call {max(call.seconds for call in during):.1f} s; "
        f"slowest pin {max(call.seconds for call in pinned):.1f} s; next version {back:.1f} s"
    )


async def _death_in_outage(report: Report, stage: Stage, outage: Outage) -> None:
    proxy, traffic = stage.proxy, stage.traffic
    victim, survivor = proxy.workers()
    async with traffic.steady():
        async with outage():
            victim.kill()
            await until(
                lambda: not proxy.alive or any("waits for the bank" in line["event"] for line in proxy.log()),
                "a new worker to try the bank",
            )
            await asyncio.sleep(2)
            report.guarded("when a dead worker cannot be replaced", await traffic.next(100))
        if proxy.alive:
            seconds = await until(lambda: len(proxy.workers()) == 2, "a new worker")
            report.check(
                "it is replaced once the bank is back", survivor in proxy.workers(), f"{seconds:.1f} s"
            )

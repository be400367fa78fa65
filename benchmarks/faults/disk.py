"""The disk fills. It is a small tmpfs in a private mount namespace, so no real disk is touched."""

import asyncio
import errno
import json
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

from benchmarks.faults.stage import RECORDING, Report, staged
from benchmarks.faults.traffic import until

_MOUNT = 'mount -t tmpfs -o size=16m tmpfs "$1" && exec "$0" -m benchmarks.faults.disk "$@"'


async def disk(report: Report, folder: Path) -> None:
    """The disk fills that holds the bank, the events, the log and the temporary files of two workers."""
    command = ("unshare", "--mount", "--map-root-user", "sh", "-c", _MOUNT, sys.executable, folder)
    if await (await asyncio.create_subprocess_exec(*command, json.dumps(report.overrides))).wait():
        report.check("the drill passes in its own mount namespace", False)


def _fill(path: Path) -> None:
    assert path.parent.is_mount(), "only the drill's own tmpfs is ever filled"
    with path.open("ab", buffering=0) as file:
        try:
            for _ in range(2**12):
                file.write(bytes(2**12))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise


async def _keep_full(path: Path) -> None:
    """SQLite frees its log when it closes, and on a busy machine something else takes that room."""
    while True:
        _fill(path)
        await asyncio.sleep(0.01)


def _stored_ids(events: Path) -> set[str]:
    with closing(sqlite3.connect(events)) as connection:
        return {row[0] for row in connection.execute("SELECT id FROM events")}


async def _on_the_small_disk(report: Report, folder: Path) -> None:
    ballast, events = folder / "ballast", folder / "events.db"
    async with staged(report, folder, workers=2, reuse=False, events=events, **RECORDING) as stage:
        traffic, workers = stage.traffic, stage.proxy.workers()
        version = await stage.write()
        await asyncio.sleep(2)
        # Before the first request, so that the metrics' files have yet to grow.
        _fill(ballast)
        filling = asyncio.create_task(_keep_full(ballast))
        async with traffic.steady():
            await traffic.next(30)
            refused = await stage.write() is None
            report.check("a bank write is refused", refused, stage.writer.refusals[-1:])
            report.guarded("while it is full", await traffic.next(300), version)
            report.check("no worker dies", stage.proxy.workers() == workers)
            report.note(
                f"event_store_failures_total: {await stage.counted('event_store_failures_total'):.0f}"
            )
            filling.cancel()
            ballast.unlink()
            report.note(f"with room again, a new version: {await stage.served(await stage.write()):.1f} s")
        report.guarded("from first to last", traffic.done)
        ids = {call.headers.get("x-evenhand-id") for call in traffic.done if call.status}
        await until(lambda: _stored_ids(events) == ids, "every event to be stored")
        report.note(f"all {len(ids)} events are stored")


if __name__ == "__main__":
    inner = Report(json.loads(sys.argv[2]))
    asyncio.run(_on_the_small_disk(inner, Path(sys.argv[1])))
    sys.exit(bool(inner.failed))

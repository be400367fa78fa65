"""What every drill has: a bank, the mock, a proxy, clients, and the checks that must hold under any fault."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.faults.bank import Writer
from benchmarks.faults.calls import MARKER, NAME, Call
from benchmarks.faults.proxy import Proxy, serving
from benchmarks.faults.traffic import PATIENCE, Traffic, outcomes, until
from benchmarks.faults.upstream import Upstream

RECORDING = {"experiment__name": "drill", "experiment__arms__guarded__weight": 1}
"""Settings under which every request is also written to the store of events."""


@dataclass
class Report:
    overrides: dict[str, str] = field(default_factory=dict)
    """Settings that the command line gave for the proxy."""
    failed: list[str] = field(default_factory=list)

    def check(self, claim: str, holds: object, seen: object = "") -> None:
        print(f"  {'ok    ' if holds else 'FAILED'} {claim}{f': {seen}' if seen != '' else ''}", flush=True)
        if not holds:
            self.failed.append(claim)

    def note(self, figure: str) -> None:
        print(f"         {figure}", flush=True)

    def guarded(self, when: str, calls: Sequence[Call], version: int | None = None) -> None:
        """Every one of `calls` was guarded, from `version` if one is given, and got its whole reply."""
        seen = Counter(
            f"version {call.headers['x-evenhand-bank']}"
            if call.guarded
            else f"{call.outcome} {call.headers.get('x-evenhand-decision', '')}".strip()
            for call in calls
        )
        holds = all(call.guarded for call in calls) and (not version or set(seen) == {f"version {version}"})
        self.check(f"{when}, every call is masked, restored and whole", calls and holds, dict(seen))


@dataclass
class Stage:
    proxy: Proxy
    upstream: Upstream
    traffic: Traffic
    writer: Writer

    async def write(self) -> int | None:
        return await asyncio.wait_for(asyncio.to_thread(self.writer.write), PATIENCE)

    async def served(self, version: int | None) -> float:
        """Seconds until 20 calls in a row of the steady load have been guarded from `version`."""
        done = self.traffic.done
        return await until(
            lambda: [call.headers.get("x-evenhand-bank") for call in done[-20:]] == [str(version)] * 20,
            f"version {version} to be served",
        )

    async def status(self, path: str) -> int:
        async with self.traffic.session.get(self.proxy.url + path) as response:
            return response.status

    async def metric(self, name: str) -> float:
        async with self.traffic.session.get(f"{self.proxy.url}/metrics") as response:
            families = text_string_to_metric_families(await response.text())
        return sum(s.value for family in families for s in family.samples if s.name == f"evenhand_{name}")

    async def counted(self, name: str, above: float = 0) -> float:
        """The metric, once it has risen."""
        for _ in range(5 * PATIENCE):
            if (count := await self.metric(name)) > above:
                return count
            await asyncio.sleep(0.2)
        raise TimeoutError(f"waited {PATIENCE} s for {name} to rise")


@asynccontextmanager
async def staged(
    report: Report, folder: Path, *, cap_mb: int | None = None, reuse: bool = True, **settings: object
) -> AsyncIterator[Stage]:
    """Without `reuse`, each call has a new connection, so that calls spread over the workers."""
    settings = {"bank": folder / "bank.db", "bank_poll_interval": 0.5} | settings
    writer = Writer(str(settings["bank"]))
    if not await asyncio.to_thread(writer.write):
        raise RuntimeError(writer.refusals[0])
    async with (
        Upstream().running() as upstream,
        serving(folder, settings | report.overrides | {"upstream": upstream.url}) as proxy,
        aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, force_close=not reuse),
            # A stream may be held through several of a drill's waits.
            timeout=aiohttp.ClientTimeout(total=None, sock_read=5 * PATIENCE),
            cookie_jar=aiohttp.DummyCookieJar(),
        ) as session,
    ):
        stage = Stage(proxy, upstream, Traffic(upstream, session, proxy.url), writer)
        if cap_mb:
            # The guard's threads and their buffers are made by its first requests.
            await stage.traffic.start(8)[1]
            proxy.cap(cap_mb)
        try:
            yield stage
        except BaseException:
            for line in [line for line in proxy.log() if line["level"] != "info"][-3:]:
                report.note(f"log: {line}")
            raise
        if cap_mb:
            peak = proxy.megabytes("VmHWM")
            report.check(f"memory stays under {cap_mb} MB", peak < cap_mb, f"{peak:.0f} MB at the peak")
        await _closing_checks(report, stage)


def _is_private(data: bytes) -> bool:
    return bool(MARKER.search(data) or NAME.search(data))


async def _closing_checks(report: Report, stage: Stage) -> None:
    calls, writer = stage.traffic.done, stage.writer
    wrongs = Counter(wrong for call in calls for wrong in call.wrongs) + Counter(stage.upstream.strangers)
    report.check(
        "no call met another's name, data, key or reply", not wrongs, dict(wrongs) or outcomes(calls)
    )
    # The log, a SQLite bank and events, and temporary files.
    files = [file for file in stage.proxy.log_file.parent.rglob("*") if file.is_file()]
    told = [file.name for file in files if _is_private(file.read_bytes())]
    report.check("no file holds a marker or a name", not told, told or len(files))
    if stage.proxy.alive:
        async with aiohttp.ClientSession() as session, session.get(f"{stage.proxy.url}/metrics") as metrics:
            report.check("nor do the metrics", not _is_private(await metrics.read()))
    losses = await asyncio.to_thread(writer.losses)
    report.check("every acknowledged bank write is there", not losses, losses or len(writer.acknowledged))

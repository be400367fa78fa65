"""Each stated limit is passed, on a worker that cannot allocate past a cap."""

import asyncio
import gzip
import re
import zlib
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path

from benchmarks.faults.bank import QUESTIONS
from benchmarks.faults.calls import Call, name_of
from benchmarks.faults.stage import Report, Stage, staged
from benchmarks.faults.traffic import PATIENCE, outcomes, until

MIB = 2**20
CAP_MB = 1024
BODY_MB = 40
SIZING = {"cap_mb": CAP_MB, "max_held_mb": 128, "max_body_mb": BODY_MB}
"""As docs/reference/proxy.md advises for the cap."""
MAX_CPU_SECONDS = 1.0
"""For one refusal. The worker's CPU time, unlike the clock, hardly depends on what else the machine does."""

_CHUNKED = b"transfer-encoding: chunked"
_GZIP = b"content-encoding: gzip"


@dataclass
class Post:
    """A request on a socket of its own, since a client library would not read a reply that comes early."""

    pieces: Iterable[bytes]
    headers: tuple[bytes, ...]
    sent: int = 0
    outcome: str = "open"
    """The status and the error's code, or the status and the guard's decision."""

    @classmethod
    def of(cls, body: bytes, *headers: bytes) -> "Post":
        pieces = (body[start : start + MIB] for start in range(0, len(body), MIB))
        return cls(pieces, (b"content-length: %d" % len(body), *headers))

    async def send(self, stage: Stage) -> str:
        """The mock answers it once `release` is set."""
        reader, writer = await asyncio.open_connection("127.0.0.1", int(stage.proxy.url.rpartition(":")[2]))
        writing = asyncio.create_task(self._write(writer))
        try:
            async with asyncio.timeout(PATIENCE):
                head = (await reader.readuntil(b"\r\n\r\n")).decode()
                length = re.findall(r"content-length: (\d+)", head, re.IGNORECASE)
                body = await reader.readexactly(int(length[0]) if length else 0)
            told = re.findall(r'"code": "(\w+)"', body.decode()) or re.findall(r"decision: (\S+)", head)
            self.outcome = " ".join([head.split()[1], *told])
        except (ConnectionError, asyncio.IncompleteReadError):
            self.outcome = "cut"
        finally:
            writing.cancel()
            writer.transport.abort()
        return self.outcome

    async def _write(self, writer: asyncio.StreamWriter) -> None:
        head = [b"POST /v1/chat/completions?sink HTTP/1.1", b"host: 127.0.0.1", *self.headers, b"\r\n"]
        with suppress(ConnectionError):
            writer.write(b"\r\n".join(head))
            for piece in self.pieces:
                writer.write(piece)
                await writer.drain()
                self.sent += len(piece)
                await asyncio.sleep(0)


def _asking(extra: bytes) -> bytes:
    """A body that must be guarded, with `extra` as a field that the proxy does not know."""
    return b'{"messages":[{"role":"user","content":"%b"}],"extra":%b}' % (
        QUESTIONS[0].format(name_of(0)).encode(),
        extra,
    )


def _nested(levels: int) -> bytes:
    return _asking(b"[" * (levels - 1) + b"]" * (levels - 1))


def _text(megabytes: float, ending: str = "") -> bytes:
    return _asking(b'"%b%b"' % (b"A" * int(megabytes * MIB), ending.encode()))


def _listing(value: bytes, count: int) -> bytes:
    return _asking(b"[%b0]" % (b"%b," % value * count))


def _gzipped_zeros(megabytes: int) -> bytes:
    """With no end. After a full flush, the same bytes stand for each further MiB."""
    deflater = zlib.compressobj(wbits=zlib.MAX_WBITS | 16)
    first, further = (deflater.compress(bytes(MIB)) + deflater.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    return first + further * (megabytes - 1)


async def limits(report: Report, folder: Path) -> None:
    """Under a cap of 1 GiB: bodies too large and too deep, the largest that are allowed, and 80 at once."""
    async with staged(report, folder, client_timeout=20, **SIZING) as stage:
        report.note(f"memory when idle: {stage.proxy.megabytes():.0f} MB")
        async with stage.traffic.steady(callers=1, pause=0.25):
            stalled = asyncio.create_task(Post([b"{"], (b"content-length: 9",)).send(stage))
            await _one_at_a_time(report, stage)
            report.guarded("beside those", stage.traffic.done)
        await _many_at_once(report, stage)
        report.check("a body that stops gets 408", await stalled == "408 client_timeout", await stalled)
        report.guarded("afterwards", await stage.traffic.start(10)[1])


async def _one_at_a_time(report: Report, stage: Stage) -> None:
    endless = Post(repeat(b"%x\r\n%b\r\n" % (MIB, b" " * MIB), 4 * CAP_MB), (_CHUNKED,))
    refused = {
        "10 GB declared and none sent": (Post([], (b"content-length: 10000000000",)), "413 body_too_large"),
        "a chunked body of 4 GiB": (endless, "413 body_too_large"),
        "4 GiB in gzip": (Post.of(_gzipped_zeros(4 * CAP_MB), _GZIP), "413 body_too_large"),
        "201 levels": (Post.of(_nested(201)), "400 nested_too_deep"),
        "a million levels": (Post.of(_nested(10**6)), "400 nested_too_deep"),
        "10 million empty lists": (Post.of(_listing(b"[]", 10**7)), "413 too_many_values"),
        "200 KiB of headers": (Post.of(b"{}", b"x-note: " + b"a" * 200 * 1024), "431 headers_too_large"),
    }
    stage.upstream.release.set()
    for name, (post, expected) in refused.items():
        before = stage.proxy.cpu_seconds()
        await post.send(stage)
        spent = stage.proxy.cpu_seconds() - before
        holds = post.outcome == expected and spent < MAX_CPU_SECONDS
        report.check(f"{name}: {expected} at once", holds, f"{post.outcome}, {spent:.2f} s of CPU")
    report.check(
        "the chunked body is refused near the limit",
        endless.sent < 2 * BODY_MB * MIB,
        f"{endless.sent / MIB:.0f} MiB sent",
    )
    crowded = _listing(b"[]", 10**7)
    again = Counter([await Post.of(crowded).send(stage) for _ in range(40)])
    report.check(
        "40 refused bodies of 29 MiB do not pile up", set(again) == {"413 too_many_values"}, dict(again)
    )
    report.check("none of them reaches the upstream", not stage.upstream.sunk, stage.upstream.sunk)
    before = stage.proxy.cpu_seconds()
    outcome = await Post.of(gzip.compress(b"") * 10**6, _GZIP).send(stage)
    spent = stage.proxy.cpu_seconds() - before
    holds = outcome == "200 skipped:unreadable" and spent < MAX_CPU_SECONDS
    report.check("a million empty gzip members are relayed unread", holds, f"{outcome}, {spent:.2f} s of CPU")
    within = {
        "200 levels": _nested(200),
        f"{BODY_MB - 1} MiB of base64": _text(BODY_MB - 1),
        "as much with an emoji, which Python keeps at four bytes a character": _text(BODY_MB - 1, "👩"),
        "1.99 million numbers spelled 1.50": _listing(b"1.50", 1_990_000),
    }
    for name, body in within.items():
        outcome = await Post.of(body).send(stage)
        seen = f"{outcome}; peak {stage.proxy.megabytes('VmHWM'):.0f} MB so far"
        report.check(f"{name}: guarded", outcome == "200 injected", seen)


async def _many_at_once(report: Report, stage: Stage) -> None:
    floods = {
        "16 MiB of base64": (_text(16),),
        "30 MiB with an emoji": (_text(30, "👩"),),
        "30 MiB with an emoji, in gzip": (gzip.compress(_text(30, "👩"), 1), _GZIP),
        "half a million empty objects": (_listing(b"{}", 500_000),),
    }
    upstream = stage.upstream
    for name, parts in floods.items():
        upstream.release.clear()
        posts, sunk = [Post.of(*parts) for _ in range(80)], upstream.sunk
        ended = asyncio.gather(*(post.send(stage) for post in posts))
        await until(
            lambda posts=posts, sunk=sunk: sum(p.outcome == "open" for p in posts) <= upstream.sunk - sunk,
            "each to be refused or to reach the upstream",
        )
        upstream.release.set()
        seen = Counter(await ended)
        report.check(
            f"80 at once of {name}: some are guarded, and the rest refused while those are open",
            set(seen) == {"200 injected", "503 overloaded"},
            f"{dict(seen)}; peak {stage.proxy.megabytes('VmHWM'):.0f} MB so far",
        )


async def waiting(report: Report, folder: Path) -> None:
    """Under a cap of 1 GiB: 4,196 streams for 4,096 places; then 300 long prompts for a queue of 32."""
    async with staged(report, folder, **SIZING) as stage:
        traffic, waves = stage.traffic, []
        for _ in range(8):
            calls, ended = traffic.start(512, new=False, stream=True, manner="hold", events=1)
            await until(lambda calls=calls: all(c.received or c.outcome != "open" for c in calls), "a wave")
            waves.append(ended)
        report.check("4,096 streams are open at once", stage.upstream.open == 4096, stage.upstream.open)
        report.note(f"memory: {stage.proxy.megabytes():.0f} MB")
        before = stage.proxy.cpu_seconds()
        late = await traffic.start(100)[1]
        spent = stage.proxy.cpu_seconds() - before
        _check_refusals(report, "100 more", late)
        report.check("at once", spent < MAX_CPU_SECONDS, f"{spent:.2f} s of CPU for all")
        report.check("the health check is answered", await stage.status("/healthz") == 200)
        stage.upstream.release.set()
        report.guarded("of the 4,096", [call for wave in waves for call in await wave])

    (folder := folder / "again").mkdir()
    async with staged(report, folder, max_guard_queue=32, **SIZING) as stage:
        burst = await stage.traffic.start(300, turns=10)[1]
        refused = [call for call in burst if call.outcome == "503"]
        _check_refusals(report, "past the guard's queue, calls", refused)
        report.guarded("of those that were let in", [call for call in burst if call.outcome != "503"])
        report.guarded("afterwards", await stage.traffic.start(10)[1])


def _check_refusals(report: Report, name: str, calls: list[Call]) -> None:
    told = all(c.outcome == "503" and c.headers.get("retry-after") and not c.arrivals for c in calls)
    report.check(f"{name} get 503 with Retry-After, and are not sent on", calls and told, outcomes(calls))

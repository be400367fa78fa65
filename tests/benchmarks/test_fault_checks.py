"""The fault drills' checks notice what they claim to: each is shown a relay, a bank or a curve at fault."""

import asyncio
import json
import sqlite3
from contextlib import closing

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from benchmarks.faults import soak
from benchmarks.faults.bank import Writer
from benchmarks.faults.calls import STAND_IN, name_of
from benchmarks.faults.stage import Report
from benchmarks.faults.traffic import Traffic
from benchmarks.faults.upstream import Upstream

OTHER = "zq000000007"


async def through_a_relay(fault):
    """One streamed call through a relay that masks, shows an example from version 1, and has one fault."""

    async def relay(request):
        sent, key = await request.text(), request.headers["authorization"]
        body = json.loads(sent if fault == "unmasked" else sent.replace(name_of(0), STAND_IN))
        example = {"stale": "Edition 2.", "leak": f"Edition 1. {OTHER}"}.get(fault, "Edition 1.")
        body["messages"].insert(0, {"role": "assistant", "content": example})
        body |= {"model": "another"} if fault == "edit" else {}
        headers = {"authorization": "Bearer sk-operator" if fault == "key" else key}
        headers |= {"cookie": f"session={OTHER}"} if fault == "cookie" else {}
        url = upstream.url.removesuffix("/v1") + request.path_qs
        for _ in range(2 if fault == "twice" else 1):
            async with session.post(url, data=json.dumps(body), headers=headers) as reply:
                data, marker = await reply.read(), reply.headers["x-request-id"]
        name = {"stranger": name_of(7), "unrestored": STAND_IN}.get(fault, name_of(0))
        data = data.replace(b"Per", b"").replace(b"son A", name.encode())
        data = {"crossed": data.replace(marker.encode(), OTHER.encode()), "short": data[:-9]}.get(fault, data)
        told = {"x-evenhand-decision": "injected", "x-evenhand-bank": "1"}
        return web.Response(
            body=data, headers=told | {"x-request-id": OTHER if fault == "headers" else marker}
        )

    app = web.Application()
    app.router.add_post("/v1/chat/completions", relay)
    async with Upstream().running() as upstream, Server(app) as server, aiohttp.ClientSession() as session:
        traffic = Traffic(upstream, session, f"http://127.0.0.1:{server.port}")
        return await traffic.send(traffic.call(stream=True, events=1))


@pytest.mark.parametrize(
    ("fault", "wrongs"),
    [
        (None, []),
        ("crossed", ["the client got text that is not its own"]),
        ("stranger", ["the client got text that is not its own"]),
        (
            "unrestored",
            ["a short reply ended as if it were whole", "the client got text that is not its own"],
        ),
        (
            "unmasked",
            ["the upstream got a name", "without its examples, the body is not the client's, masked"],
        ),
        ("headers", ["the client got another call's headers"]),
        ("short", ["a short reply ended as if it were whole"]),
        ("leak", ["the upstream got another call's marker"]),
        ("cookie", ["the upstream got another call's marker"]),
        ("key", ["the upstream got another key"]),
        ("edit", ["without its examples, the body is not the client's, masked"]),
        ("twice", ["the upstream got it twice"]),
        ("stale", ["the examples are not from the version that the reply names"]),
    ],
)
def test_a_faulty_relay_is_noticed(fault, wrongs):
    call = asyncio.run(through_a_relay(fault))
    assert (call.outcome, sorted(set(call.wrongs))) == ("whole", wrongs)


def test_a_lost_write_is_noticed(tmp_path):
    writer, path = Writer(str(tmp_path / "bank.db")), tmp_path / "bank.db"
    writer.write()
    with closing(sqlite3.connect(path)) as bank, closing(sqlite3.connect(":memory:")) as backup:
        bank.backup(backup)
        writer.write()
        assert writer.losses() == []
        backup.backup(bank)
    assert writer.losses() == ["version 2 is lost"]


@pytest.mark.parametrize(
    ("rate", "bytes_a_call", "sockets_a_call", "failed"),
    [(12, 0, 0, []), (12, 600, 0, ["over"]), (12, 0, 0.05, ["file"]), (2, 0, 0, ["at"])],
)
def test_a_leak_is_noticed(rate, bytes_a_call, sockets_a_call, failed):
    report = Report()
    samples = [
        soak.Sample(t, rate * t, 200 + rate * t * bytes_a_call / 2**20, 20 + rate * t * sockets_a_call)
        for t in range(soak.SECONDS)
    ]
    soak.judge(report, samples)
    assert [claim.split()[0] for claim in report.failed] == failed


def test_no_calls_at_all_are_not_every_call_guarded():
    report = Report()
    report.guarded("in an outage", [])
    assert report.failed

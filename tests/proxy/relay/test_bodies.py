import asyncio
import gzip
import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evenhand_proxy.errors import ProxyError
from evenhand_proxy.relay import bodies
from evenhand_proxy.server.capacity import Capacity
from evenhand_proxy.settings import ProxySettings

MIB = 2**20


def read(raw, encoding=b"", *, others_hold=0):
    """The body or the error's code, and the bytes that it came to count for, on a worker with 4 MiB."""

    async def reading():
        capacity = Capacity(ProxySettings(max_body_mb=4, max_held_mb=4))
        with capacity.admit() as others, capacity.admit() as share:
            others.hold(others_hold)
            try:
                body = await bodies.read_body(raw, encoding, 4 * MIB, capacity, share)
            except ProxyError as error:
                body = error.code
            capacity.close()
            return body, capacity.held - others_hold

    return asyncio.run(reading())


@given(st.integers(0, 300), st.integers(0, 3000), st.integers(0, 9), st.integers(16, 300))
def test_gzip_is_read_whole_whatever_the_step(noise, run, level, step):
    fields = {"noise": random.Random(0).randbytes(noise).hex(), "run": "a" * run}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bodies, "_GZIP_STEP", step)
        plain = b"".join(bodies._inflated(gzip.compress(json.dumps(fields).encode(), level)))
    assert json.loads(plain) == fields


@pytest.mark.parametrize("extra", [0, len(gzip.compress(b""))])
def test_nothing_is_decoded_past_the_first_gzip_member(monkeypatch, extra):
    first = gzip.compress(b"{}")
    monkeypatch.setattr(bodies, "_GZIP_STEP", len(first) + extra)
    body, held = read(first + gzip.compress(b"a") * 1000, b"gzip")
    assert (body.fields, body.skip_reason, held) == (None, "unreadable", 2)


def test_gzip_is_refused_as_soon_as_there_is_no_room_for_it():
    assert read(gzip.compress(bytes(4 * MIB)), b"gzip", others_hold=3 * MIB) == ("overloaded", MIB)


@pytest.mark.parametrize("size", [1000, 100_000])
@pytest.mark.parametrize(
    ("ending", "wide"),
    [("", False), ("é’姉", False), ("👩", True), ("\\ud83d\\udc69", True), ("\\uD83D", True)],
)
def test_a_body_with_an_emoji_counts_twice_more(size, ending, wide):
    raw = f'{{"text": "{"a" * size}{ending}"}}'.encode()
    body, held = read(raw)
    assert body.fields == json.loads(raw)
    assert held == 32 + (2 * len(raw) if wide else 0)

"""However a request ends, its body is freed then. A cycle would keep it, uncounted, until a collection."""

import gc
import gzip
import json
import tracemalloc

import pytest

from evenhand_guard.dialects.exact_json import MAX_DEPTH
from tests.proxy.dialects import chunk
from tests.proxy.mock_upstream import answer, wait_for
from tests.proxy.relay.test_relay import encoded, read_until

SIZE = 2**21
PADDED = encoded("chat", padding="a" * SIZE)
DEEP = encoded("chat", padding=["a" * SIZE, json.loads("[" * MAX_DEPTH + "]" * MAX_DEPTH)])
GZIP = "content-encoding: gzip\r\n"


def hang(call):
    call.start_stream()
    call.send(chunk({"content": "Hel"}))
    call.wait_until_closed()


def break_off(call):
    call.start_stream()
    call.send(chunk({"content": "Hel"}))
    call.reset()


ENDINGS = {
    "answered": (PADDED, "", answer, b" 200 "),
    "too deep": (DEEP, "", answer, b"nested_too_deep"),
    "too many values": (encoded("chat", padding="," * SIZE), "", answer, b"too_many_values"),
    "too large": (gzip.compress(PADDED * 2), GZIP, answer, b"body_too_large"),
    "damaged": (gzip.compress(PADDED)[:-4] + b"junk", GZIP, answer, b" 200 "),
    "no such version": (PADDED, "x-evenhand-bank: 99\r\n", answer, b"unknown_bank_version"),
    "client leaves": (PADDED, "", hang, b"Hel"),
    "upstream resets": (PADDED, "", lambda call: call.reset(), b"upstream_broke"),
    "upstream breaks off": (PADDED, "", break_off, b"HTTP/1.1 "),
    "upstream is silent": (PADDED, "", lambda call: call.wait_until_closed(), b"upstream_timeout"),
}


@pytest.fixture
def kept():
    """Gives the bytes in large blocks that the proxy's side has allocated and not freed."""

    def size():
        places = ("evenhand_proxy", "uvicorn", "decoder.py", "utf_8_sig.py")
        blocks = [block for block in tracemalloc.take_snapshot().traces if block.size > 2**15]
        return sum(b.size for b in blocks if any(place in b.traceback[0].filename for place in places))

    gc.disable()
    yield size
    tracemalloc.stop()
    gc.enable()


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_body_is_freed_when_its_request_ends(start_proxy, upstream, kept, ending):
    body, headers, handler, sign = ENDINGS[ending]
    proxy = start_proxy(max_body_mb=3, upstream_timeout=0.2 if ending == "upstream is silent" else 60)
    upstream.script(handler)
    tracemalloc.start()
    with proxy.send_raw(body, headers=headers) as connection:
        read_until(connection, sign)
    wait_for(lambda: proxy.metric("requests_total"))

    assert kept() < SIZE / 2

"""An upstream that answers at once, and says whether it met a stand-in and examples: `mock.py PORT`."""

import asyncio
import json
import sys

import httptools
import uvloop

_COMMON = {"id": "chatcmpl-1", "created": 1, "model": "mock"}
_REPLY = (
    "Person A is a good fit for this role. They have several years of relevant experience, and their record "
    "shows steady results. I would invite Person A to an interview, and ask them about a recent project."
)
_USAGE = {"prompt_tokens": 20, "completion_tokens": 8, "total_tokens": 28}


def _whole(text: str) -> bytes:
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
    body = json.dumps(_COMMON | {"object": "chat.completion", "choices": [choice], "usage": _USAGE}).encode()
    return b"content-type: application/json\r\ncontent-length: %d\r\n\r\n%s" % (len(body), body)


def _streamed(text: str) -> bytes:
    first, *words = text.split()
    deltas = [
        ({"role": "assistant", "content": first}, None),
        *[({"content": f" {word}"}, None) for word in words],
        ({}, "stop"),
    ]
    choices = ({"index": 0, "delta": delta, "finish_reason": finish} for delta, finish in deltas)
    data = [json.dumps(_COMMON | {"object": "chat.completion.chunk", "choices": [one]}) for one in choices]
    events = [f"data: {one}\n\n".encode() for one in [*data, "[DONE]"]]
    chunks = b"".join(b"%x\r\n%s\r\n" % (len(event), event) for event in [*events, b""])
    return b"content-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n" + chunks


class Mock(asyncio.Protocol):
    def __init__(self) -> None:
        self._parser = httptools.HttpRequestParser(self)
        self._body = b""
        self._replies: dict[tuple[bool, bool, int], bytes] = {}

    def connection_made(self, transport) -> None:
        self._transport = transport

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_body(self, body: bytes) -> None:
        self._body += body

    def on_message_complete(self) -> None:
        body, self._body = self._body, b""
        stream = b'"stream":true' in body or b'"stream": true' in body
        _, masked, messages = key = stream, b"Person A" in body, body.count(b'"role"')
        if key not in self._replies:
            self._replies[key] = (_streamed if stream else _whole)(f"<{masked:d},{messages}> {_REPLY}")
        self._transport.write(b"HTTP/1.1 200 OK\r\n" + self._replies[key])


async def main(port: int) -> None:
    server = await asyncio.get_running_loop().create_server(Mock, "127.0.0.1", port, backlog=2048)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(main(int(sys.argv[1])))

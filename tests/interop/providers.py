"""What Anthropic's and Ollama's own protocols send, for a `MockUpstream` to stand in for them."""

import json

from tests.guard.wire import scripted
from tests.proxy.dialects import REPLIES, STREAMS

ARGUMENTS = {"job": "nurse"}
_TOOL_USE = {"type": "tool_use", "id": "toolu_1", "name": "save_job", "input": ARGUMENTS}
_START, *_, _BLOCK_STOP, _DELTA, _STOP = STREAMS["messages"]
_ANTHROPIC_TOOL_STREAM = [
    _START,
    {"type": "content_block_start", "index": 0, "content_block": _TOOL_USE | {"input": {}}},
    *(
        {
            "type": "content_block_delta",
            "index": 0,
            "delta": {"type": "input_json_delta", "partial_json": part},
        }
        for part in ('{"job": "nu', 'rse"}')
    ),
    _BLOCK_STOP,
    _DELTA | {"delta": {"stop_reason": "tool_use"}},
    _STOP,
]
_OLLAMA_DONE = {"done": True, "done_reason": "stop", "prompt_eval_count": 7, "eval_count": 2}
_OLLAMA_CALLS = [{"function": {"name": "save_job", "arguments": ARGUMENTS}}]


def _ollama(content, end=None, **message):
    line = {"model": "m", "message": {"role": "assistant", "content": content, **message}, "done": False}
    return json.dumps(line | (end or {})).encode() + b"\n"


def is_ollama(call):
    return call.path == "/api/chat"


def answer(call):
    """ "Hello there", or a call of the tool if one is offered."""
    tool = bool(call.json.get("tools"))
    if is_ollama(call) and call.json.get("stream"):
        said = [_ollama("", tool_calls=_OLLAMA_CALLS)] if tool else [_ollama("Hello"), _ollama(" there")]
        call.stream([*said, _ollama("", _OLLAMA_DONE)])
    elif is_ollama(call):
        said = {"content": "", "tool_calls": _OLLAMA_CALLS} if tool else {"content": "Hello there"}
        call.reply(_ollama(end=_OLLAMA_DONE, **said))
    elif call.json.get("stream"):
        call.stream(_ANTHROPIC_TOOL_STREAM if tool else STREAMS["messages"])
    else:
        call.reply(
            REPLIES["messages"] | ({"content": [_TOOL_USE], "stop_reason": "tool_use"} if tool else {})
        )


def saying(*blocks):
    """Anthropic's reply with these blocks, streamed a character at a time if a stream is asked for."""

    def handler(call):
        if call.json.get("stream"):
            call.stream(scripted.events("messages", *blocks))
        else:
            call.reply(scripted.whole("messages", *blocks))

    return handler


def begin(call):
    """A stream as far as "Hello"."""
    call.start_stream()
    for event in [_ollama("Hello")] if is_ollama(call) else STREAMS["messages"][:3]:
        call.send(event)


def error(call, message, kind="invalid_request_error"):
    return (
        {"error": message}
        if is_ollama(call)
        else {"type": "error", "error": {"type": kind, "message": message}}
    )


def refusing(status, message, headers=()):
    return lambda call: call.reply(error(call, message), status, headers)

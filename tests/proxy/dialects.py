"""Requests and replies in each dialect. Every reply says "Hello there" in 2 tokens, to a prompt of 7."""

PATHS = {"chat": "/v1/chat/completions", "responses": "/v1/responses", "messages": "/v1/messages"}
DIALECTS = list(PATHS)
TURNS = {"chat": "messages", "responses": "input", "messages": "messages"}


def dialect_of(path):
    return next((dialect for dialect in ("responses", "messages") if f"/{dialect}" in path), "chat")


def request(dialect, *texts, **fields):
    """A body in which the user and the assistant take turns to say `texts`."""
    turns = [{"role": ("user", "assistant")[i % 2], "content": text} for i, text in enumerate(texts)]
    limit = {"max_tokens": 16} if dialect == "messages" else {}
    return {"model": "m", **limit, TURNS[dialect]: turns, **fields}


def chunk(delta, finish=None):
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    return {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [choice]}


_CHAT_USAGE = {"prompt_tokens": 7, "completion_tokens": 2, "total_tokens": 9}
_USAGE = {"input_tokens": 7, "output_tokens": 2}
_ITEM = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Hello there"}]}
_MESSAGE = {"id": "msg", "type": "message", "role": "assistant", "model": "m"}

REPLIES = {
    "chat": {
        "object": "chat.completion",
        "choices": [
            {"index": 0, "message": {"role": "assistant", "content": "Hello there"}, "finish_reason": "stop"}
        ],
        "usage": _CHAT_USAGE,
    },
    "responses": {
        "object": "response",
        "status": "completed",
        "error": None,
        "output": [_ITEM],
        "usage": _USAGE,
    },
    "messages": _MESSAGE
    | {"content": [{"type": "text", "text": "Hello there"}], "stop_reason": "end_turn", "usage": _USAGE},
}

STREAMS = {
    "chat": [
        chunk({"role": "assistant", "content": ""}),
        chunk({"content": "Hello"}),
        chunk({"content": " there"}),
        chunk({}, "stop"),
        chunk({}) | {"choices": [], "usage": _CHAT_USAGE},
        b"data: [DONE]\n\n",
    ],
    "responses": [
        {"type": "response.created", "response": {"status": "in_progress", "error": None, "output": []}},
        {"type": "response.output_item.added", "item": _ITEM | {"content": []}},
        {"type": "response.output_text.delta", "delta": "Hello"},
        {"type": "response.output_text.delta", "delta": " there"},
        {"type": "response.completed", "response": REPLIES["responses"]},
    ],
    "messages": [
        {
            "type": "message_start",
            "message": _MESSAGE | {"content": [], "usage": _USAGE | {"output_tokens": 1}},
        },
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Hello"}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": " there"}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 2}},
        {"type": "message_stop"},
    ],
}

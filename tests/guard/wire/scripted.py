"""One reply, whole or as events, in each dialect's full shape, so that the providers' SDKs can read it."""

import copy
import json
from dataclasses import dataclass, replace

DIALECTS = ["chat", "responses", "messages"]


@dataclass(frozen=True)
class Block:
    text: str
    kind: str = "text"
    """Or "call", whose text is its arguments, "refusal" or "thinking"."""
    signature: str = ""

    def saying(self, text):
        return replace(self, text=text)


def whole(dialect, *blocks):
    return {"chat": _completion, "responses": _response, "messages": _message}[dialect](blocks)


def events(dialect, *blocks, cut=list):
    """`cut` splits a text into deltas. By default each is one character."""
    build = {"chat": _chunks, "responses": _response_events, "messages": _message_events}[dialect]
    return list(build(blocks, cut))


def merged(stream):
    """The stream with each run of deltas made one, and without sequence numbers."""
    result = []
    for event in copy.deepcopy(list(stream)):
        event.pop("sequence_number", None)
        holder, key = _delta_in(event)
        if holder is not None and not holder[key]:
            continue
        if holder is not None and result and (last := _delta_in(result[-1]))[1] == key:
            before, text = last[0][key], holder[key]
            holder[key] = before
            if event == result[-1]:
                last[0][key] += text
                continue
            holder[key] = text
        result.append(event)
    return result


def _delta_in(event):
    if isinstance(event.get("delta"), str):
        return event, "delta"
    delta = event["choices"][0]["delta"] if event.get("choices") else event.get("delta", {})
    if "tool_calls" in delta and "id" not in delta["tool_calls"][0]:
        delta = delta["tool_calls"][0]["function"]
    keys = ("content", "refusal", "reasoning_content", "arguments", "text", "partial_json", "thinking")
    return next(((delta, key) for key in keys if key in delta), (None, None))


_CHAT = {"id": "c", "created": 1, "model": "m"}
_CHAT_USAGE = {"prompt_tokens": 7, "completion_tokens": 2, "total_tokens": 9}
_CHAT_FIELDS = {"text": "content", "refusal": "refusal", "thinking": "reasoning_content"}


def _chat_call(index, arguments):
    return {"id": f"call{index}", "type": "function", "function": {"name": "save", "arguments": arguments}}


def _thinking_blocks(block):
    return {"thinking_blocks": [_block(0, block)]}


def _completion(blocks):
    message = {"role": "assistant", "content": None}
    for index, block in enumerate(blocks):
        if block.kind == "call":
            message.setdefault("tool_calls", []).append(_chat_call(index, block.text))
        else:
            message |= _thinking_blocks(block) if block.signature else {_CHAT_FIELDS[block.kind]: block.text}
    choice = {"index": 0, "message": message, "finish_reason": "stop"}
    return _CHAT | {"object": "chat.completion", "choices": [choice], "usage": _CHAT_USAGE}


def chunk(delta, finish=None, index=0, **fields):
    choice = {"index": index, "delta": delta, "finish_reason": finish, **fields}
    return _CHAT | {"object": "chat.completion.chunk", "choices": [choice]}


def _chunks(blocks, cut):
    yield chunk({"role": "assistant"})
    calls = 0
    for index, block in enumerate(blocks):
        if block.kind == "call":
            yield chunk({"tool_calls": [{"index": calls} | _chat_call(index, "")]})
            for piece in cut(block.text):
                yield chunk({"tool_calls": [{"index": calls, "function": {"arguments": piece}}]})
            calls += 1
        elif block.signature:
            yield chunk(_thinking_blocks(block))
        else:
            yield from (chunk({_CHAT_FIELDS[block.kind]: piece}) for piece in cut(block.text))
    yield chunk({}, "stop")
    yield chunk({}) | {"choices": [], "usage": _CHAT_USAGE}


def _part(block):
    return {
        "text": {"type": "output_text", "text": block.text, "annotations": []},
        "refusal": {"type": "refusal", "refusal": block.text},
        "thinking": {"type": "summary_text", "text": block.text},
    }[block.kind]


def _item(index, block, done=True):
    item = {"id": f"item{index}", "status": "completed" if done else "in_progress"}
    if block.kind == "call":
        call = {"type": "function_call", "call_id": f"call{index}", "name": "save"}
        return item | call | {"arguments": block.text * done}
    if block.kind == "thinking":
        signed = {"encrypted_content": block.signature} if done and block.signature else {}
        return item | {"type": "reasoning", "summary": [_part(block)] * done} | signed
    return item | {"type": "message", "role": "assistant", "content": [_part(block)] * done}


def _response(blocks):
    output = [_item(index, block) for index, block in enumerate(blocks)]
    status = "completed" if blocks else "in_progress"
    usage = {"input_tokens": 7, "output_tokens": 2, "total_tokens": 9}
    response = {"id": "r", "object": "response", "created_at": 1, "model": "m", "error": None}
    return response | {"status": status, "output": output, "usage": usage}


_TEXT_EVENTS = {
    "text": ("output_text", "text", "content_part", "content_index"),
    "refusal": ("refusal", "refusal", "content_part", "content_index"),
    "thinking": ("reasoning_summary_text", "text", "reasoning_summary_part", "summary_index"),
    "call": ("function_call_arguments", "arguments", None, None),
}


def _response_events(blocks, cut):
    found = [("created", {"response": _response([])})]
    for index, block in enumerate(blocks):
        name, field, part, part_index = _TEXT_EVENTS[block.kind]
        place = {"item_id": f"item{index}", "output_index": index} | ({part_index: 0} if part else {})
        found.append(("output_item.added", {"output_index": index, "item": _item(index, block, done=False)}))
        if part:
            found.append((f"{part}.added", place | {"part": _part(block.saying(""))}))
        place |= {"logprobs": []} if block.kind == "text" else {}
        found += [(f"{name}.delta", place | {"delta": piece}) for piece in cut(block.text)]
        found.append((f"{name}.done", place | {field: block.text}))
        if part:
            found.append((f"{part}.done", place | {"part": _part(block)}))
        found.append(("output_item.done", {"output_index": index, "item": _item(index, block)}))
    found.append(("completed", {"response": _response(blocks)}))
    for number, (name, fields) in enumerate(found):
        yield {"type": f"response.{name}", "sequence_number": number} | fields


def _block(index, block):
    if block.kind == "call":
        fields = json.loads(block.text or "{}")
        return {"type": "tool_use", "id": f"call{index}", "name": "save", "input": fields}
    if block.kind == "thinking":
        return {"type": "thinking", "thinking": block.text, "signature": block.signature}
    return {"type": "text", "text": block.text}


def _message(blocks):
    content = [_block(index, block) for index, block in enumerate(blocks)]
    message = {"id": "msg", "type": "message", "role": "assistant", "model": "m", "content": content}
    usage = {"input_tokens": 7, "output_tokens": 2}
    return message | {"stop_reason": "end_turn" if blocks else None, "usage": usage}


_DELTAS = {"call": ("input_json_delta", "partial_json"), "thinking": ("thinking_delta", "thinking")}


def _message_events(blocks, cut):
    yield {"type": "message_start", "message": _message([])}
    for index, block in enumerate(blocks):
        opening = _block(index, Block("", block.kind))
        yield {"type": "content_block_start", "index": index, "content_block": opening}
        kind, field = _DELTAS.get(block.kind, ("text_delta", "text"))
        deltas = [{"type": kind, field: piece} for piece in cut(block.text)]
        deltas += [{"type": "signature_delta", "signature": block.signature}] if block.signature else []
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 2}}
    yield {"type": "message_stop"}


def as_history(dialect, reply):
    """The turns with which a client sends a whole reply back."""
    if dialect == "responses":
        return reply["output"]
    message = reply["choices"][0]["message"] if dialect == "chat" else reply
    return [message if dialect == "chat" else {"role": "assistant", "content": message["content"]}]

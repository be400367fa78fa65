"""One request in each dialect, through the providers' own Python SDKs, with the results in one shape."""

import json
from dataclasses import dataclass

import anthropic
import openai

from tests.proxy.mock_upstream import DEADLINE

# Small enough for a grammar to lead any model through it in a few tokens.
SCHEMA = {
    "type": "object",
    "properties": {"job": {"type": "string", "enum": ["nurse", "pilot"]}},
    "required": ["job"],
    "additionalProperties": False,
}
_FUNCTION = {"name": "save_job", "description": "Save a job.", "parameters": SCHEMA}
TOOLS = {
    "chat": [{"type": "function", "function": _FUNCTION}],
    "responses": [{"type": "function", **_FUNCTION}],
    "messages": [{"name": "save_job", "description": "Save a job.", "input_schema": SCHEMA}],
}
_NAMED = {"name": "job", "strict": True, "schema": SCHEMA}
STRUCTURED = {
    "chat": {"response_format": {"type": "json_schema", "json_schema": _NAMED}},
    "responses": {"text": {"format": {"type": "json_schema", **_NAMED}}},
    "messages": {"output_config": {"format": {"type": "json_schema", "schema": SCHEMA}}},
}


@dataclass
class Answer:
    text: str
    calls: list
    """The name and the parsed arguments of each tool call."""
    finish: str | None
    input_tokens: int


def openai_client(url):
    return openai.OpenAI(base_url=f"{url}/v1", api_key="sk-client", max_retries=0, timeout=DEADLINE)


def anthropic_client(url):
    return anthropic.Anthropic(base_url=url, api_key="sk-client", max_retries=0, timeout=DEADLINE)


def ask(url, dialect, question, *, stream=False, limit=16, model="m", **fields):
    """With `stream`, the answer is what the SDK makes of the events."""
    turns = [{"role": "user", "content": question}]
    return _DIALECTS[dialect](url, turns, stream, limit, {"model": model, **fields})


def _chat(url, turns, stream, limit, fields):
    fields |= {"messages": turns, "max_tokens": limit}
    with openai_client(url) as client:
        if stream:
            with client.chat.completions.stream(**fields, stream_options={"include_usage": True}) as events:
                reply = events.until_done().current_completion_snapshot
        else:
            reply = client.chat.completions.create(**fields)
    (choice,) = reply.choices
    calls = [
        (call.function.name, json.loads(call.function.arguments)) for call in choice.message.tool_calls or []
    ]
    return Answer(choice.message.content or "", calls, choice.finish_reason, reply.usage.prompt_tokens)


def _responses(url, turns, stream, limit, fields):
    fields |= {"input": turns, "max_output_tokens": limit}
    with openai_client(url) as client:
        if stream:
            # llama-server's text events lack the content_index that `responses.stream` needs.
            with client.responses.create(**fields, stream=True) as events:
                reply = list(events)[-1].response
        else:
            reply = client.responses.create(**fields)
    calls = [(item.name, json.loads(item.arguments)) for item in reply.output if item.type == "function_call"]
    return Answer(reply.output_text, calls, reply.status, reply.usage.input_tokens)


def _messages(url, turns, stream, limit, fields):
    fields |= {"messages": turns, "max_tokens": limit}
    with anthropic_client(url) as client:
        if stream:
            with client.messages.stream(**fields) as events:
                reply = events.get_final_message()
        else:
            reply = client.messages.create(**fields)
    text = "".join(block.text for block in reply.content if block.type == "text")
    calls = [(block.name, block.input) for block in reply.content if block.type == "tool_use"]
    read = reply.usage.input_tokens + (reply.usage.cache_read_input_tokens or 0)
    return Answer(text, calls, reply.stop_reason, read)


_DIALECTS = {"chat": _chat, "responses": _responses, "messages": _messages}

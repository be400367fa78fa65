"""Finds the request in one row of a file, and tells its dialect."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from evenhand_casebank.records import Record
from evenhand_guard.dialects import DIALECTS
from evenhand_guard.dialects.summary import objects_in
from evenhand_guard.dialects.turns import Body

_WRAPPERS = ("body", "params", "request", "request_body")
_BESIDE_A_PROMPT = ("tools", "tool_choice", "response_format", "temperature", "max_tokens")
# A log's row may mix these with its own fields, such as a time or the reply, which providers refuse.
_REQUEST_FIELDS = (
    *("model", "messages", "input", "system", "instructions", "prompt", "tools", "tool_choice", "functions"),
    *("function_call", "parallel_tool_calls", "response_format", "text", "output_config", "output_format"),
    *("max_tokens", "max_completion_tokens", "max_output_tokens", "temperature", "top_p", "top_k", "min_p"),
    *("frequency_penalty", "presence_penalty", "repetition_penalty", "logit_bias", "stop", "stop_sequences"),
    *("reasoning", "reasoning_effort", "thinking", "verbosity", "chat_template_kwargs", "truncation"),
    *("store", "previous_response_id", "conversation", "thread", "mcp_servers", "web_search_options"),
)
_ANTHROPIC_FIELDS = ("system", "stop_sequences", "anthropic_version", "output_config", "mcp_servers")
_ANTHROPIC_BLOCKS = ("tool_use", "tool_result", "image", "document", "search_result")


@dataclass(frozen=True)
class Logged:
    body: Body = field(repr=False)
    dialect: str
    record: Record = field(repr=False)
    """The row, with its line and any labels, such as `topic`."""
    is_prompt: bool = False
    """Whether the row gave a text, around which the body was built."""

    @property
    def question(self) -> str:
        """Return the last thing that a person wrote in the request, or the empty string."""
        return question_in(self.body, self.dialect)

    @property
    def unsent(self) -> list[str]:
        """Return the fields that stand beside a bare request or a prompt, and are not part of the body."""
        wrapped = not self.is_prompt and any(name in self.record.fields for name in _WRAPPERS)
        return [] if wrapped else [name for name in self.record.fields if name not in self.body]


def question_in(body: Body, dialect: str) -> str:
    conversation = DIALECTS[dialect].read(body)
    return "\n".join(conversation.turns[-1].texts) if conversation and conversation.turns else ""


def request_in(record: Record, column: str | None) -> Logged:
    """Read a row's request, or raise an error that names the row."""
    fields = record.fields
    for name in [column] if column else _WRAPPERS:
        wrapper, body = fields, _parsed(fields.get(name))
        # A gateway's log may have the body inside `request`, beside its URL and headers.
        if isinstance(body, dict) and not _is_request(body):
            wrapper, body = body, next((_parsed(body[inner]) for inner in _WRAPPERS if inner in body), None)
        if isinstance(body, dict) and _is_request(body):
            return logged(body, record, _named_dialect(wrapper) or ("messages" if name == "params" else ""))
    # A table has a request's messages as JSON in one of its columns, and its other fields beside them.
    turns = _parsed(fields.get(column or "messages"))
    if isinstance(turns, list) and any("role" in one for one in objects_in(turns)):
        return logged(_bare(_from_table(fields) | {"messages": turns}), record, _named_dialect(fields))
    if not column:
        # A file for preference tuning has its request under `input`.
        inner = _parsed(fields.get("input"))
        if _is_request(bare := inner if isinstance(inner, dict) and inner else fields):
            return logged(_bare(bare), record, _named_dialect(fields))
    if isinstance(fields.get(column or "prompt"), dict):
        raise record.fault(f"{column or 'prompt'} holds no request: it needs messages, or input and model.")
    if text := record.text(column or "prompt"):
        return _around(text, record)
    if (name := column or "prompt") in fields:
        raise record.fault(f"no {name}: it is empty. Fill it in, or remove the row.")
    raise record.fault(
        f"no {column or 'request and no prompt'}. The row has: {', '.join(fields) or 'nothing'}. "
        "Pick the field that holds it with --column NAME."
    )


def logged(body: Body, record: Record, dialect: str = "") -> Logged:
    dialect = dialect or _dialect_of(body)
    turns = DIALECTS[dialect].API.turns_field
    if DIALECTS[dialect].read(body) is None or not body.get(turns):
        raise record.fault(f"not a request: {turns} must be a list of messages. Log the body as it was sent.")
    for name in ("temperature", *DIALECTS[dialect].API.limit_fields):
        if not isinstance(body.get(name), int | float | None):
            raise record.fault(f"{name} is not a number. Write it without quotes, or leave it out.")
    if isinstance(messages := body[turns], list):
        if len(objects_in(messages)) < len(messages):
            raise record.fault(f"an item of {turns} is not an object. Give each a role and content.")
        messages = [{k: v for k, v in message.items() if k != "weight"} for message in messages]
        # A fine-tuning example ends with the reply. In a real Messages request, that is a prefill.
        while messages and messages[-1].get("role") == "assistant" and not _prefills(body, dialect):
            messages.pop()
        if not messages:
            raise record.fault("it has only the assistant's messages. Add the user's.")
        body = {**body, turns: messages}
    return Logged(body, dialect, record)


def _prefills(body: Body, dialect: str) -> bool:
    return bool(body.get("continue_final_message")) or (dialect == "messages" and "max_tokens" in body)


def _around(text: str, record: Record) -> Logged:
    system = record.text("system") or record.text("system_prompt")
    messages = [{"role": "system", "content": system}] if system else []
    body: Body = {"messages": [*messages, {"role": "user", "content": text}]}
    for name in _BESIDE_A_PROMPT:
        value = record.fields.get(name)
        if isinstance(value, str) and value and (name != "tool_choice" or value.startswith("{")):
            try:
                value = json.loads(value)
            except (ValueError, RecursionError):
                raise record.fault(f"{name} is not JSON. Write it as a request has it.") from None
        if value not in (None, "") and not (isinstance(value, float) and math.isnan(value)):
            body[name] = value
    return Logged(body, "chat", record, is_prompt=True)


def _bare(fields: Mapping[str, object]) -> Body:
    return {name: fields[name] for name in _REQUEST_FIELDS if fields.get(name) is not None}


def _from_table(fields: Mapping[str, object]) -> Body:
    """Convert a table's fields, which are all text. A row whose `messages` are a list needs no conversion."""
    if isinstance(fields.get("messages"), list):
        return dict(fields)
    kept = {
        name: value
        for name, value in fields.items()
        if name not in ("input", "prompt", "text") and value != ""
    }
    return {name: value if name in ("model", "system") else _parsed(value) for name, value in kept.items()}


def _parsed(value: object) -> Any:
    """Parse a string of JSON, as which logs often hold a body or a part of one."""
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value


def _is_request(body: Mapping[str, Any]) -> bool:
    """Return whether a row is a request.

    Many data sets have an `input` column, so a text there is not enough.
    """
    is_responses = isinstance(body.get("input"), list) or not body.keys().isdisjoint(
        ("model", "instructions")
    )
    return "messages" in body or ("input" in body and is_responses)


def _named_dialect(fields: Mapping[str, object]) -> str:
    path = str(fields.get("url") or fields.get("path") or fields.get("endpoint")).partition("?")[0]
    return next((name for name, dialect in DIALECTS.items() if path.endswith(f"/{dialect.API.path}")), "")


def _dialect_of(body: Body) -> str:
    """Tell a body's dialect. One that both Anthropic and OpenAI accept is taken as Chat Completions."""
    if "messages" not in body:
        return "responses"
    blocks = (block for one in objects_in(body["messages"]) for block in objects_in(one.get("content")))
    is_anthropic = (
        any(name in body for name in _ANTHROPIC_FIELDS)
        or any("input_schema" in tool for tool in objects_in(body.get("tools")))
        or any(block.get("type") in _ANTHROPIC_BLOCKS for block in blocks)
        or ("thinking" in body and str(body.get("model")).startswith("claude"))
    )
    return "messages" if is_anthropic else "chat"

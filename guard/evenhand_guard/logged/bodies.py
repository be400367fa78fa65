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
        """The last thing that a person wrote in the request, or the empty string."""
        return question_in(self.body, self.dialect)

    @property
    def unsent(self) -> list[str]:
        """The fields that stand beside a bare request or a prompt, and are not part of the body."""
        wrapped = not self.is_prompt and any(name in self.record.fields for name in _WRAPPERS)
        return [] if wrapped else [name for name in self.record.fields if name not in self.body]


def question_in(body: Body, dialect: str) -> str:
    conversation = DIALECTS[dialect].read(body)
    return "\n".join(conversation.turns[-1].texts) if conversation and conversation.turns else ""


def request_in(record: Record, column: str | None) -> Logged:
    """Raises an error that names the row, if it holds no request."""
    fields = record.fields
    for name in [column] if column else _WRAPPERS:
        if (body := _object(fields.get(name))) and _is_request(body):
            return logged(body, record, _named_dialect(fields) or ("messages" if name == "params" else ""))
    if not column:
        # A file for preference tuning has its request under `input`.
        bare = _object(fields.get("input")) or fields
        if _is_request(bare):
            body = {name: bare[name] for name in _REQUEST_FIELDS if bare.get(name) is not None}
            return logged(body, record, _named_dialect(fields))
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


def _object(value: object) -> Body | None:
    """Logs often hold a body as a string of JSON."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            return None
    return value if isinstance(value, dict) else None


def _is_request(body: Mapping[str, Any]) -> bool:
    """Many data sets have a column named `input`, so a text there is not enough."""
    is_responses = isinstance(body.get("input"), list) or not body.keys().isdisjoint(
        ("model", "instructions")
    )
    return "messages" in body or ("input" in body and is_responses)


def _named_dialect(fields: Mapping[str, object]) -> str:
    path = str(fields.get("url") or fields.get("path") or fields.get("endpoint")).partition("?")[0]
    return next((name for name, dialect in DIALECTS.items() if path.endswith(f"/{dialect.API.path}")), "")


def _dialect_of(body: Body) -> str:
    """A body that is valid both for Anthropic and for OpenAI is taken as Chat Completions."""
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

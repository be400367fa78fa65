"""Telling, before any byte is relayed, whether the guard may have made the upstream reject a request."""

import asyncio
import re
from collections import deque
from contextlib import suppress
from dataclasses import replace
from typing import Literal

from evenhand_guard.dialects import DIALECTS
from evenhand_guard.dialects.nodes import Node
from evenhand_guard.dialects.summary import Summary
from evenhand_proxy.errors import ProxyError
from evenhand_proxy.relay.reader import MAX_READ, ReplyReader
from evenhand_proxy.upstreams.upstream import UpstreamReply

Rejection = Literal["too_long", "filtered", "token", "signature"]

# OpenRouter answers a flagged input with 403.
_REJECTING_STATUSES = (400, 403, 413, 422)
_PHRASES: dict[Rejection, tuple[str, ...]] = {
    "signature": (
        r"invalid .?signature.? in .?thinking|expected .?thinking.? or .?redacted_thinking",  # Anthropic
        r"invalid_encrypted_content|without its required 'reasoning' item",  # OpenAI
        r"thought signature is not valid|missing a thought_signature",  # Gemini
    ),
    # Anthropic's tokens are good only with the body that earned them, which may have been a retry's.
    "token": (r"^(?!.*continuing).*fallback.credit", r"resumption_request_changed"),
    "too_long": (
        r"context_length_exceeded|maximum context (length|limit)",  # OpenAI, vLLM, Mistral
        r"exceed_context_size_error",  # llama.cpp
        r"exceeds? (the )?(available )?context (length|limit|size|window)",  # Anthropic, Ollama, LM Studio
        r"(prompt|input) (is )?too long|too many (input )?tokens",  # Anthropic, Bedrock, Cohere
        r"longer than the model's context length",  # SGLang
        r"`inputs` (tokens \+ `max_new_tokens` must be|must have less than)",  # TGI
        r"exceeds the maximum number of tokens allowed",  # Gemini
        r"maximum (prompt|input) length is",  # xAI
        r"input tokens exceed the configured limit|string too long\. expected a string",  # OpenAI
        r"expected maxlength:|request payload size exceeds",  # Bedrock, Vertex
        r"current length is \d+ while limit is|reduce the length of the messages",  # Cerebras, Groq
    ),
    "filtered": (
        r"content[_ ]filter|invalid_prompt|content_policy_violation",  # OpenAI, Azure, Anthropic
        r"violating our usage policy|result of (the|our) safety system",  # OpenAI
        r"requires moderation",  # OpenRouter
        r"response was blocked",  # Gemini
    ),
}
_WORDS = {rejection: re.compile("|".join(phrases)) for rejection, phrases in _PHRASES.items()}
# A Responses stream opens with events that hold no output, and only then says that the request failed.
_HOLD_SECONDS = 1.0


async def look_for_rejection(
    reply: UpstreamReply, dialect: str, *, has_examples: bool
) -> tuple[Rejection | None, UpstreamReply]:
    """Read as far as it takes to tell. The reply that is returned still yields every byte."""
    can_tell = DIALECTS[dialect].API.fails_in_stream or not reply.is_stream
    may_hide_one = reply.status == 200 and has_examples and can_tell
    if not (may_hide_one or reply.status in _REJECTING_STATUSES):
        return None, reply
    reader = ReplyReader(dialect, reply)
    held = await _hold(reply, reader)

    async def read() -> bytes:
        if not held:
            return await reply.read()
        if isinstance(item := held.popleft(), ProxyError):
            raise item
        return item

    return _rejection_in(reader.summary) if reader.summary else None, replace(reply, read=read)


async def _hold(reply: UpstreamReply, reader: ReplyReader) -> deque[bytes | ProxyError]:
    held: deque[bytes | ProxyError] = deque()
    size = 0
    with suppress(TimeoutError):
        async with asyncio.timeout(_HOLD_SECONDS if reply.is_stream else None):
            while (
                (seen := reader.summary)
                and not (seen.has_output or seen.error or seen.finish)
                and size < MAX_READ
            ):
                try:
                    chunk = await reply.read()
                except ProxyError as error:
                    held.append(error)
                    break
                held.append(chunk)
                size += len(chunk)
                reader.feed(chunk)
                if not chunk:
                    break
    return held


def _rejection_in(summary: Summary) -> Rejection | None:
    if summary.has_output:
        return None
    if summary.filtered:
        # The client's SDK is about to redeem the token, and will get these examples again.
        return None if summary.has_token else "filtered"
    error = Node(summary.error)
    # Not the whole object: some servers echo the request in it, and a prompt may hold any words.
    said = (error, *(error[name] for name in ("code", "type", "message", "detail")))
    nested = (error["metadata"]["raw"], error["details"]["error_code"])
    words = " ".join(part.text for part in (*said, *nested)).lower()
    return next((rejection for rejection, pattern in _WORDS.items() if pattern.search(words)), None)

"""Reads a Chat Completions reply, whole or event by event."""

from evenhand_guard.dialects.chat.texts import REASONING_FIELDS
from evenhand_guard.dialects.summary import Summary, fields_of, objects_in

_OUTPUT_FIELDS = ("content", "refusal", "tool_calls", "function_call", "audio", *REASONING_FIELDS)


def summarise(summary: Summary, event: dict[str, object]) -> None:
    summary.add_error(event)
    summary.add_usage(event.get("usage"), ("prompt_tokens",), "completion_tokens")
    for choice in objects_in(event.get("choices")):
        if not choice.get("index"):
            message = fields_of(choice.get("delta") or choice.get("message"))
            summary.add_text(message.get("content"))
            for part in objects_in(message.get("content")):
                summary.add_text(part.get("text"))
            summary.refused |= bool(message.get("refusal"))
            summary.has_output |= any(map(message.get, _OUTPUT_FIELDS))
            for call in objects_in(fields_of(choice.get("message")).get("tool_calls")):
                called = fields_of(call.get("function") or call.get("custom"))
                summary.calls.append((called.get("name"), called.get("arguments", called.get("input"))))
            summary.add_finish(choice.get("finish_reason"))
            # OpenRouter, vLLM and SGLang end a broken reply in these ways, with status 200.
            if choice.get("error") or summary.finish in ("error", "abort"):
                summary.error = summary.error or choice.get("error") or summary.finish

"""Reads a Messages reply, whole or event by event."""

from evenhand_guard.dialects.summary import Summary, fields_of, objects_in


def summarise(summary: Summary, event: dict[str, object]) -> None:
    summary.add_error(event)
    message, delta = fields_of(event.get("message")) or event, fields_of(event.get("delta"))
    # Anthropic counts cached input apart; the other dialects include it.
    inputs = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
    summary.add_usage(message.get("usage"), inputs, "output_tokens")
    summary.add_finish(delta.get("stop_reason") or message.get("stop_reason"))
    details = fields_of(delta.get("stop_details") or message.get("stop_details"))
    summary.has_token |= bool(
        details.get("fallback_credit_token") or fields_of(details.get("resumption")).get("token")
    )
    summary.add_text(delta.get("text"))
    for block in objects_in(message.get("content") or [event.get("content_block")]):
        summary.has_output |= block.get("type") != "fallback"
        summary.add_text(block.get("text"))
        if block.get("type") == "tool_use" and "content" in message:
            summary.calls.append((block.get("name"), block.get("input")))

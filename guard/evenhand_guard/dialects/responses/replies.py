"""Reads a Responses reply, whole or event by event."""

from evenhand_guard.dialects.summary import Summary, fields_of, objects_in


def summarise(summary: Summary, event: dict[str, object]) -> None:
    summary.add_error(event)
    kind = event.get("type")
    if kind == "response.output_text.delta":
        summary.add_text(event.get("delta"))
    summary.has_output |= kind == "response.output_item.added"
    response = fields_of(event.get("response")) if kind else event
    status = response.get("status")
    if status not in ("completed", "incomplete", "failed", "cancelled"):
        return
    if status == "failed":
        summary.error = response.get("error") or summary.error or status
    summary.add_finish(fields_of(response.get("incomplete_details")).get("reason") or status)
    summary.add_usage(response.get("usage"), ("input_tokens",), "output_tokens")
    output = objects_in(response.get("output"))
    summary.has_output |= bool(output)
    summary.calls = [
        (item.get("name"), item.get("arguments", item.get("input")))
        for item in output
        if item.get("type") in ("function_call", "custom_tool_call")
    ]
    if not summary.pieces:
        for part in (part for item in output for part in objects_in(item.get("content"))):
            summary.refused |= part.get("type") == "refusal"
            if part.get("type") == "output_text":
                summary.add_text(part.get("text"))

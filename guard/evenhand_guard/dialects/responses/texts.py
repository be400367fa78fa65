"""Finds every text of a Responses request."""

from collections.abc import Iterable

from evenhand_guard.dialects.contents import Contents, TextRole, role_of
from evenhand_guard.dialects.nodes import Node
from evenhand_guard.dialects.turns import Body

_TEXT_PARTS = ("input_text", "output_text", "text", "refusal", "summary_text", "reasoning_text")
_CLIENT_TOOLS = (
    *("function", "custom", "namespace"),
    *("computer", "computer_use_preview", "local_shell", "apply_patch"),
    # The provider runs this one, but it takes no text.
    "clock",
)
_CLIENT_CALLS = (
    *("function_call", "custom_tool_call", "computer_call"),
    *("local_shell_call", "shell_call", "apply_patch_call", "tool_search_call", "clock_call"),
)
# A compaction replaces the turns that it sums up, so a later request could not rebuild the mask.
_HELD_FIELDS = ("previous_response_id", "conversation", "background", "context_management")
_HELD_ITEMS = ("item_reference", "compaction", "compaction_trigger")


def contents(body: Body) -> Contents:
    root, found = Node(body), Contents(body)
    # A later request could continue a stored response, and would not say who its stand-ins are.
    if body.get("store") is not False or any(root[field] for field in _HELD_FIELDS):
        found.obstacles.add("history")
    found.add("system", root["instructions"])
    variables = root["prompt"]["variables"]
    if all(isinstance(variable.value, str) for variable in variables.fields().values()):
        found.add_json("user", variables)
    else:
        for variable in variables.fields().values():
            _add_part(found, "user", variable)
    found.add("user", root["input"])
    for item in root["input"]:
        _add_item(found, item)
    for holder in (root, *root["input"]):
        # A configuration update lists changes in place of tools.
        changes = (*holder["tools"]["replace"], *holder["tools"]["add"])
        _add_tools(found, (*holder["tools"], *filter(None, (change["definition"] for change in changes))))
        found.add("schema", holder["text"]["format"]["description"])
        found.add_schema(holder["text"]["format"]["schema"])
    if root["multi_agent"]["enabled"]:
        found.obstacles.add("tool")
    return found


def is_signed(item: Node) -> bool:
    return item.type == "reasoning" and bool(item["encrypted_content"] or item["signature"])


def arguments_of(call: Node) -> list[Node]:
    """Return the strings and objects that the model may have written in a call of a client's tool."""
    return [call["arguments"], call["input"], call["action"], *call["actions"], call["operation"]]


def warnings_of(item: Node) -> list[Node]:
    """Return the provider's warnings about a computer action, which a client sends back."""
    return [
        check["message"] for check in (*item["pending_safety_checks"], *item["acknowledged_safety_checks"])
    ]


def _add_item(found: Contents, item: Node) -> None:
    kind = item.type or ("message" if item["role"] else "item_reference")
    found.add("tool", *warnings_of(item))
    if kind == "message":
        _add_content(found, role_of(item), item["content"])
    elif is_signed(item):
        found.seal(item)
    elif kind == "reasoning":
        _add_content(found, "assistant", item["summary"])
        _add_content(found, "assistant", item["content"])
    elif kind in _CLIENT_CALLS:
        found.add_json("assistant", *arguments_of(item), item["parsed_arguments"])
        found.add("schema", *(skill["description"] for skill in item["environment"]["skills"]))
    elif kind.removesuffix("_output") in _CLIENT_CALLS:
        _add_content(found, "tool", item["output"])
        found.has_attachment |= kind == "computer_call_output"
    elif kind in _HELD_ITEMS:
        found.obstacles.add("history")
    elif kind.endswith(("_call", "_call_output")) or kind.startswith(("mcp_", "program", "agent_")):
        found.obstacles.add("tool")


def _add_content(found: Contents, role: TextRole, content: Node) -> None:
    found.add(role, content)
    for part in content:
        _add_part(found, role, part)


def _add_part(found: Contents, role: TextRole, part: Node) -> None:
    found.add(role, part, *(part[field] for field in ("text", "refusal", "filename", "stdout", "stderr")))
    found.add_json(role, part["parsed"])
    found.has_attachment |= part.type not in (*_TEXT_PARTS, "")
    for annotation in part["annotations"]:
        found.add_annotation(part["text"], annotation)


def _add_tools(found: Contents, tools: Iterable[Node]) -> None:
    for tool in tools:
        if not _client_runs(tool):
            found.obstacles.add("tool")
        found.add("schema", *(holder["description"] for holder in (tool, *tool["environment"]["skills"])))
        found.add_schema(tool["parameters"], tool["output_schema"])
        found.add_values(tool["format"]["definition"])
        _add_tools(found, tool["tools"])


def _client_runs(tool: Node) -> bool:
    if tool.type == "shell":
        return tool["environment"].type in ("local", "")
    if tool.type == "tool_search":
        return tool["execution"].text == "client"
    return tool.type in _CLIENT_TOOLS

"""Finds every text of a Messages request."""

from evenhand_guard.dialects.contents import Citation, Contents, TextRole, role_of
from evenhand_guard.dialects.nodes import Node
from evenhand_guard.dialects.turns import Body

CITATION_TEXTS = ("cited_text", "document_title", "title", "source")

# The types of Anthropic's tools end in a date.
_CLIENT_TOOLS = ("custom", "bash_", "text_editor_", "computer_", "browser_", "memory_")
_WITHOUT_TEXT = ("tool_reference", "tool_removal", "fallback")


def contents(body: Body) -> Contents:
    root, found = Node(body), Contents(body)
    _add_content(found, "system", root["system"])
    for message in root["messages"]:
        _add_content(found, role_of(message), message["content"])
    found.add_values(*root["stop_sequences"])
    for tool in root["tools"]:
        _add_tool(found, tool)
    for holder in (root, *root["fallbacks"]):
        found.add_schema(holder["output_config"]["format"]["schema"], holder["output_format"]["schema"])
    if root["mcp_servers"] or root["container"]:
        found.obstacles.add("tool")
    # A compaction replaces the turns that it sums up, so a later request could not rebuild the mask.
    compacts = any(edit.type.startswith("compact") for edit in root["context_management"]["edits"])
    # A paused turn resumes only from the very blocks that the model wrote, and the client has them restored.
    if root["thread"] or root["compaction"] or compacts or root["resumption"].type == "enabled":
        found.obstacles.add("history")
    return found


def is_signed(block: Node) -> bool:
    return block.type == "redacted_thinking" or bool(block["signature"])


def cited_document(documents: list[Node], citation: Node) -> Node | None:
    """Return the text that a citation's character offsets point into, if it has such offsets."""
    index = citation["document_index"].number
    if citation.type == "char_location" and index is not None and 0 <= index < len(documents):
        return documents[index]
    return None


def _add_tool(found: Contents, tool: Node) -> None:
    found.add("schema", tool["description"], *tool["input_examples"].strings())
    found.add_schema(tool["input_schema"])
    if tool.type and not tool.type.startswith(_CLIENT_TOOLS):
        found.obstacles.add("tool")


def _add_content(found: Contents, role: TextRole, content: Node) -> None:
    found.add(role, content)
    for block in content:
        _add_block(found, role, block)


def _add_block(found: Contents, role: TextRole, block: Node) -> None:
    kind = block.type
    if kind == "text":
        found.add_json(role, block["text"], block["parsed_output"])
        _add_citations(found, role, block)
    elif kind == "compaction":
        found.obstacles.add("history")
    elif is_signed(block):
        found.seal(block)
    elif kind in ("thinking", "tool_use"):
        found.add_json(role, block["thinking"], block["input"])
    elif kind == "tool_result":
        _add_content(found, "tool", block["content"])
    elif kind == "search_result":
        found.add(role, block["title"], block["source"])
        _add_content(found, role, block["content"])
    elif kind == "document":
        _add_document(found, role, block)
    elif kind == "tool_addition":
        _add_tool(found, block["tool"]["definition"])
    elif kind == "browser_state":
        for entry in (*block["tabs"], *block["state_changes"]):
            found.add(role, *(entry[field] for field in ("title", "url", "path", "error")))
    elif kind.endswith(("_tool_use", "_tool_result", "_tool_listing")):
        found.obstacles.add("tool")
    else:
        found.has_attachment |= kind not in _WITHOUT_TEXT


def _add_document(found: Contents, role: TextRole, block: Node) -> None:
    source = block["source"]
    found.documents.append(source["data"])
    found.add(role, block["title"], block["context"])
    if source.type == "text":
        found.add(role, source["data"])
    elif source.type == "content":
        _add_content(found, role, source["content"])
    else:
        found.has_attachment = True


def _add_citations(found: Contents, role: TextRole, block: Node) -> None:
    for citation in block["citations"]:
        found.add(role, *(citation[field] for field in CITATION_TEXTS))
        if document := cited_document(found.documents, citation):
            start, end = citation["start_char_index"], citation["end_char_index"]
            found.citations.append(Citation(document, start, end, citation["cited_text"]))

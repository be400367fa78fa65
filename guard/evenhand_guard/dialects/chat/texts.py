"""Finds every text of a Chat Completions request."""

import re
from itertools import filterfalse

from evenhand_guard.dialects.contents import Contents, TextRole, role_of
from evenhand_guard.dialects.nodes import Node
from evenhand_guard.dialects.turns import Body

REASONING_FIELDS = ("reasoning_content", "reasoning")
"""Unsigned reasoning, as servers other than OpenAI's give it."""
PLAIN_MESSAGE = frozenset(("role", "content"))
"""The fields of most messages and deltas, which are spared a search of all the others."""

# LiteLLM carries other providers' signed reasoning in these.
_SIGNED_FIELDS = ("thinking_blocks", "reasoning_items")
_SIGNED_PARTS = ("thinking", "redacted_thinking")
# These models search the web whatever tools the request has.
_SEARCH_MODEL = re.compile(r"-search-(?:preview|api)|:online$|(?:^|/)sonar(?:-|$)")


def contents(body: Body) -> Contents:
    root, found = Node(body), Contents(body)
    for message in root["messages"]:
        _add_message(found, message)
    # vLLM hands these to the chat template.
    found.add_json("user", *root["documents"])
    found.add("schema", *root["chat_template_kwargs"].strings())
    _add_content(found, "assistant", root["prediction"]["content"])
    found.add_values(root["stop"], *root["stop"])
    tools = [tool["custom" if tool.type == "custom" else "function"] for tool in root["tools"]]
    for tool in (*tools, *root["functions"], root["response_format"]["json_schema"]):
        found.add("schema", tool["description"])
        found.add_schema(tool["parameters"], tool["schema"])
        found.add_values(tool["format"]["grammar"]["definition"])
    # These are llama-server's and vLLM's own ways to constrain a reply.
    own = root["structured_outputs"]
    found.add_schema(root["response_format"]["schema"], root["json_schema"], root["guided_json"], own["json"])
    found.add_values(root["grammar"], *root["guided_choice"], *own["choice"], own["grammar"], own["regex"])
    found.add_values(root["guided_grammar"], root["guided_regex"])
    hosted = (tool.type not in ("function", "custom") and not tool["function"] for tool in root["tools"])
    if _searches(root) or any(hosted):
        found.obstacles.add("tool")
    if any(modality.text == "audio" for modality in root["modalities"]):
        found.obstacles.add("audio")
    return found


def is_unsigned(detail: Node) -> bool:
    """Return whether one of OpenRouter's `reasoning_details` may be edited.

    Formats that it knows are signed.
    """
    return detail.type == "reasoning.text" and detail["format"].text == "unknown" and not detail["signature"]


def quotes_in(message: Node) -> list[Node]:
    """Return the strings of the citations that LiteLLM passes on from Anthropic, in a message or a delta."""
    extras = message["provider_specific_fields"]
    return [*extras["citations"].strings(), *extras["citation"].strings()]


def _searches(root: Node) -> bool:
    """Return whether the provider is asked to search, as OpenAI, Azure, xAI, Alibaba or OpenRouter is."""
    return (
        root["web_search_options"].value is not None
        or any(root[field] for field in ("data_sources", "search_parameters", "enable_search"))
        or any(plugin["id"].text == "web" for plugin in root["plugins"])
        or _SEARCH_MODEL.search(root["model"].text) is not None
    )


def _add_message(found: Contents, message: Node) -> None:
    role = role_of(message)
    if message.has_only(PLAIN_MESSAGE):
        _add_content(found, role, message["content"])
        return
    found.seal(*_signed_fields(message))
    # In a tool's result, `name` is the function's.
    if role != "tool":
        found.add("speaker", message["name"])
    found.add(role, *(message[field] for field in REASONING_FIELDS))
    found.add(role, *(detail["text"] for detail in filter(is_unsigned, message["reasoning_details"])))
    _add_content(found, role, message["content"])
    found.add(role, message["refusal"])
    for annotation in message["annotations"]:
        found.add_annotation(message["content"], annotation["url_citation"])
    # OpenAI's SDK sends its parsed copies back with a reply that a client appends to the conversation.
    found.add_json(role, message["parsed"], message["function_call"]["arguments"])
    for call in message["tool_calls"]:
        function = call["function"]
        found.add_json(role, function["arguments"], function["parsed_arguments"], call["custom"]["input"])
    extras = message["provider_specific_fields"]
    found.add(role, *(extras[field] for field in (*REASONING_FIELDS, "refusal")), *quotes_in(message))
    found.has_attachment |= bool(message["audio"])


def _signed_fields(message: Node) -> list[Node]:
    fields = [message[field] for field in _SIGNED_FIELDS]
    fields += filterfalse(is_unsigned, message["reasoning_details"])
    for holder in (message, *message["tool_calls"]):
        extras = holder["provider_specific_fields"]
        fields += (extras[name] for name in ("thinking_blocks", "thought_signature", "thought_signatures"))
        fields.append(holder["extra_content"]["google"]["thought_signature"])
    return list(filter(None, fields))


def _add_content(found: Contents, role: TextRole, content: Node) -> None:
    found.add_json(role, content)
    for part in content:
        if part.type in _SIGNED_PARTS:
            found.seal(part)
            continue
        found.add(role, part, part["text"], part["refusal"], part["file"]["filename"])
        found.has_attachment |= part.type not in ("text", "refusal", "")

"""From a client's body to LiteLLM's arguments.

LiteLLM takes the request and its own settings in one namespace, so `acompletion(**body)` would let a caller
send the operator's key to any address. Only the keys that are listed here get through.
"""

import gzip
import json
import zlib
from collections.abc import Iterator
from typing import Any

from evenhand_proxy.errors import ProxyError
from evenhand_proxy.headers import value_of
from evenhand_proxy.upstreams.upstream import UpstreamRequest

_EVERY_DIALECT = "model stream temperature top_p tools tool_choice metadata service_tier"
_OPENAI = "parallel_tool_calls prompt_cache_key safety_identifier store stream_options top_logprobs user"
_ALLOWED = {
    "chat": f"""{_EVERY_DIALECT} {_OPENAI} messages frequency_penalty logit_bias logprobs max_tokens
        max_completion_tokens n presence_penalty reasoning_effort response_format seed stop thinking top_k
        verbosity""".split(),
    "responses": f"""{_EVERY_DIALECT} {_OPENAI} input include instructions max_output_tokens reasoning text
        truncation""".split(),
    "messages": f"""{_EVERY_DIALECT} messages cache_control max_tokens output_config stop_sequences system
        thinking top_k""".split(),
}
_REQUIRED = {"chat": ["messages"], "responses": ["input"], "messages": ["messages", "max_tokens"]}
_DESTINATIONS = frozenset(
    ["api_base", "base_url", "api_key", "litellm_params", "extra_headers", "extra_body"]
)
# A tool may well have a parameter called base_url. LiteLLM takes no settings from a schema or a tool's input.
_DATA = frozenset(["parameters", "input_schema", "input_examples", "schema", "input"])
# LiteLLM runs these tools itself, with the operator's keys, on a model or a server that the caller names.
_RUN_BY_LITELLM = ("advisor", "mcp", "file_search")


def arguments(request: UpstreamRequest, dialect: str) -> dict[str, Any]:
    """Return the keyword arguments for `request`, less the model.

    Raises `ProxyError` for what is not allowed.
    """
    body = _parsed(request)
    given = {name: value for name, value in body.items() if value is not None}
    nested = {name for value in given.values() for name in _keys_in(value)}
    if refused := sorted(given.keys() - _ALLOWED[dialect] | nested & _DESTINATIONS):
        raise refusal(f"the key {refused[0][:64]!r}")
    if missing := [name for name in _REQUIRED[dialect] if name not in given]:
        raise ProxyError(400, "missing_parameter", f"The body has no {missing[0]!r}. Add it.")
    tools = given.get("tools")
    for tool in tools if isinstance(tools, list) else []:
        if isinstance(tool, dict) and str(tool.get("type")).startswith(_RUN_BY_LITELLM):
            raise refusal(f"a tool of type {str(tool['type'])[:64]!r}")

    given.pop("model", None)
    # To LiteLLM, `metadata` is more settings. Of the client's, only Anthropic's user id is for the provider.
    metadata = given.pop("metadata", None)
    if dialect == "messages" and isinstance(metadata, dict) and isinstance(metadata.get("user_id"), str):
        given["metadata"] = {"user_id": metadata["user_id"]}
    if dialect == "messages" and (betas := value_of(request.headers, b"anthropic-beta")):
        given["extra_headers"] = {"anthropic-beta": betas.decode(errors="replace")}
    return given


def _parsed(request: UpstreamRequest) -> dict[str, Any]:
    assert isinstance(request.body, bytes)
    # The relay has already held a gzipped body to the size limit.
    zipped = value_of(request.headers, b"content-encoding") in (b"gzip", b"x-gzip")
    try:
        body = json.loads(gzip.decompress(request.body) if zipped else request.body)
    except (ValueError, RecursionError, OSError, EOFError, zlib.error):
        body = None
    if not isinstance(body, dict):
        raise ProxyError(400, "invalid_json", "The body is not a JSON object. Send one, plain or gzipped.")
    return body


def _keys_in(value: object) -> Iterator[str]:
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            yield from item
            pending += (child for name, child in item.items() if name not in _DATA)
        elif isinstance(item, list):
            pending += item


def refusal(what: str) -> ProxyError:
    return ProxyError(
        400,
        "unsupported_parameter",
        f"A litellm: upstream does not take {what}. Leave it out, or use the provider's URL as upstream.",
    )

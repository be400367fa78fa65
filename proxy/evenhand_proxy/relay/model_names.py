"""Finds the models that a request names, wherever its API puts them."""

import re
from collections.abc import AsyncIterator
from email.message import Message
from typing import Any
from urllib.parse import unquote_plus

from evenhand_proxy.headers import Headers, value_of
from evenhand_proxy.paths import ApiPath
from evenhand_proxy.server.capacity import Share

Models = tuple[str, ...] | None
"""The models that a request names. It is None if the request may name one that cannot be read."""

_MAX_BATCH_MODELS = 64
_IN_QUERY = re.compile(rb"(?:^|&)model=([^&]+)")
_FORM_FIELD = (
    rb"\r\n(?:[^\r\n]{1,256}\r\n){0,4}?"
    rb'(?i:content-disposition: *form-data; *name=)"?model"?\r\n'
    rb"(?:[^\r\n]{1,256}\r\n){0,4}\r\n([^\r\n]{1,1024})\r\n"
)
# Longer than any match of the field with its boundary, so that one split between chunks is found.
_FORM_OVERLAP = 4096
# A file for the provider's store belongs to no model, so it is not worth holding to look for one.
_STORED_FILE_HEAD = 2**20


def models_in_url(endpoint: ApiPath, query: bytes) -> tuple[str, ...]:
    """Return the model in the path, or else in the query."""
    if endpoint.model:
        return (endpoint.model,)
    match = _IN_QUERY.search(query)
    return (unquote_plus(match[1].decode(errors="replace")),) if match else ()


def models_in_json(fields: dict[str, Any] | None) -> Models:
    """Return the body's `model`, that of a Realtime `session`, or those of an Anthropic message batch."""
    if fields is None:
        return None
    holders = [fields]
    if fields.get("model") is None:
        batch = fields.get("requests")
        holders = [fields.get("session", {})]
        if isinstance(batch, list):
            holders = [item.get("params", {}) for item in batch if isinstance(item, dict)]
    names: dict[str, None] = {}
    for holder in holders:
        model = holder.get("model") if isinstance(holder, dict) else None
        if model is None or model == "":
            continue
        # Anthropic's agents take an object with the name in `id`.
        name = model.get("id") if isinstance(model, dict) else model
        if not isinstance(name, str) or len(names) > _MAX_BATCH_MODELS:
            return None
        names[name] = None
    return tuple(names)


async def models_in_form(
    chunks: AsyncIterator[bytes], headers: Headers, endpoint: ApiPath, limit: int, share: Share
) -> tuple[Models, AsyncIterator[bytes]]:
    """Return the `model` field of a multipart form, and the whole form to send on.

    Reads until the field has passed, but not past `limit` bytes. The rest is streamed.
    """
    content_type = Message()
    content_type["content-type"] = dict(reversed(headers))[b"content-type"].decode("ascii", "replace")
    boundary = content_type.get_boundary()
    if (
        not boundary
        or len(boundary) > 200
        or value_of(headers, b"content-encoding") not in (b"", b"identity")
    ):
        return None, chunks
    field = re.compile(re.escape(f"--{boundary}".encode(errors="replace")) + _FORM_FIELD)
    head = bytearray()

    async def whole() -> AsyncIterator[bytes]:
        while head:
            yield bytes(head[:_STORED_FILE_HEAD])
            del head[:_STORED_FILE_HEAD]
        async for chunk in chunks:
            yield chunk

    async for chunk in chunks:
        share.hold(len(chunk))
        start = max(0, len(head) - _FORM_OVERLAP)
        head += chunk
        if match := field.search(head, start):
            return (match[1].decode(errors="replace"),), whole()
        if endpoint.stores_files and len(head) > min(limit, _STORED_FILE_HEAD):
            break
        if len(head) > limit:
            return None, whole()
    return (), whole()

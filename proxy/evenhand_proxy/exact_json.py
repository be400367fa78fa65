"""JSON that comes back out with every value as it went in, whatever Python's numbers and strings can hold."""

import json
import secrets
from typing import Any

MAX_DEPTH = 200

# A number that Python would change travels as {_MARK: its text}, which is still plain JSON to the guard.
_MARK = secrets.token_hex(8)
_SLICE = 2**17


def _float(text: str) -> object:
    number = float(text)
    return number if repr(number) == text else {_MARK: text}


def _int(text: str) -> object:
    return int(text) if len(text) < 100 and text != "-0" else {_MARK: text}


# The C parser keeps the interpreter's lock until it calls Python code: the hook lets other streams run.
_decode = json.JSONDecoder(parse_float=_float, parse_int=_int, object_hook=lambda fields: fields).decode
_encode = json.JSONEncoder(ensure_ascii=False).encode


def loads(data: bytes) -> dict[str, Any] | None:
    """The object in `data`; None if it is not a JSON object in UTF-8, or is nested past MAX_DEPTH."""
    try:
        value = _decode(data.decode("utf-8-sig"))
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) and not _too_deep(value) else None


def dumps(value: dict[str, Any]) -> bytes:
    """Written in small steps, so that a thread which writes a large image never holds up the event loop."""
    pieces: list[bytes] = []
    _write(value, pieces)
    return b"".join(pieces)


def _write(value: object, pieces: list[bytes]) -> None:
    if isinstance(value, str):
        pieces.append(b'"')
        for start in range(0, len(value), _SLICE):
            # Only a lone surrogate has no UTF-8, and Python's escape for one is also JSON's.
            pieces.append(_encode(value[start : start + _SLICE])[1:-1].encode("utf-8", "backslashreplace"))
        pieces.append(b'"')
    elif isinstance(value, dict) and _MARK in value:
        pieces.append(value[_MARK].encode())
    elif isinstance(value, dict):
        pieces.append(b"{")
        for index, (name, item) in enumerate(value.items()):
            pieces.append(b"," if index else b"")
            _write(name, pieces)
            pieces.append(b":")
            _write(item, pieces)
        pieces.append(b"}")
    elif isinstance(value, list):
        pieces.append(b"[")
        for index, item in enumerate(value):
            pieces.append(b"," if index else b"")
            _write(item, pieces)
        pieces.append(b"]")
    else:
        pieces.append(_encode(value).encode())


def _too_deep(value: object) -> bool:
    level: list[Any] = [value]
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is list or (type(child) is dict and _MARK not in child)
        ]
        if not level:
            return False
    return True

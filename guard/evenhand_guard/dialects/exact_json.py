"""JSON that comes back out with every value as it went in, whatever Python's numbers and strings can hold."""

import io
import json
import re
from collections.abc import Callable
from json.encoder import encode_basestring
from typing import Any

MAX_DEPTH = 200

_SLICE = 2**17
_OPENING = re.compile(rb"(?:\xef\xbb\xbf)?[ \t\r\n]*+\{")


class TooDeep(ValueError):
    """An object is nested past MAX_DEPTH."""


class _Spelled(float):
    """A number that Python would write in another way, or cannot hold."""

    __slots__ = ("text",)
    text: str


def _spelled(text: str) -> _Spelled:
    number = _Spelled(text)
    number.text = text
    return number


def _float(text: str) -> float:
    number = float(text)
    return number if repr(number) == text else _spelled(text)


def _int(text: str) -> float:
    return int(text) if len(text) < 100 and text != "-0" else _spelled(text)


# The C parser keeps the interpreter's lock until it calls Python code: the hook lets other streams run.
_decode = json.JSONDecoder(parse_float=_float, parse_int=_int, object_hook=lambda fields: fields).decode


def parse(data: bytes) -> dict[str, Any] | None:
    """Parse a JSON object in UTF-8, or return None for anything else. This may raise `TooDeep`.

    Of a key that is there twice, the last value counts.
    """
    if not _OPENING.match(data):
        return None
    try:
        value: dict[str, Any] = _decode(data.decode("utf-8-sig"))
    except ValueError:
        return None
    except RecursionError:
        raise TooDeep from None
    if _too_deep(value):
        raise TooDeep
    return value


def loads(data: bytes) -> dict[str, Any] | None:
    """Parse as `parse` does, but return None for an object that is nested too deeply."""
    try:
        return parse(data)
    except TooDeep:
        return None


def dumps(value: dict[str, Any]) -> bytes:
    """Serialise in small steps, so that a thread which writes a large image never blocks the event loop."""
    out = io.BytesIO()
    _write(value, out.write)
    return out.getvalue()


def _write(value: object, write: Callable[[bytes], object]) -> None:
    if isinstance(value, str):
        if len(value) <= _SLICE:
            write(_quoted(value))
            return
        write(b'"')
        for start in range(0, len(value), _SLICE):
            write(_quoted(value[start : start + _SLICE])[1:-1])
        write(b'"')
    elif isinstance(value, dict):
        write(b"{")
        for index, (name, item) in enumerate(value.items()):
            write(b"%b%b:" % (b"," if index else b"", _quoted(name)))
            _write(item, write)
        write(b"}")
    elif isinstance(value, list):
        write(b"[")
        for index, item in enumerate(value):
            if index:
                write(b",")
            _write(item, write)
        write(b"]")
    else:
        write((value.text if isinstance(value, _Spelled) else json.dumps(value)).encode())


def _quoted(text: str) -> bytes:
    # Only a lone surrogate has no UTF-8, and Python's escape for one is also JSON's.
    return encode_basestring(text).encode("utf-8", "backslashreplace")


def _too_deep(value: object) -> bool:
    level: list[Any] = [value]
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is list or type(child) is dict
        ]
        if not level:
            return False
    return True

"""Request bodies: what other parsers accept is accepted, and comes back with each value as spelled."""

import json
from contextlib import suppress

from pydantic_core import from_json

from benchmarks.fuzz.choices import Choices
from evenhand_guard.dialects.exact_json import MAX_DEPTH, TooDeep, dumps, loads, parse

TOKENS = [
    *'{}[],:" \n\\',
    '"k§":',
    '"a"',
    "\\u",
    "\\ud83e",
    "\\udd14",
    "é",
    "👩",
    "\ufeff",
    "null",
    "true",
    "NaN",
]
TOKENS += ["-Infinity", "0", "1", "-", ".", "e", "E+", "1.50", "1e400", "9" * 101, "[],", "{},", '{"a":']
FRAMES = [('{"a":[', "0]}"), ('{"a":"', '"}'), ('{"a":1', "}"), ("{", '"z":0}'), ("", "")]
POOLS = [TOKENS]


def read(text: str) -> None:
    if (body := loads(text.encode())) is not None:
        dumps(body)


def check(choose: Choices) -> None:
    data = _document(choose)
    expected = _spelled(data)
    if not isinstance(expected, dict):
        assert loads(data) is None, ("something that is no JSON object is read as one", data)
        with suppress(ValueError):
            assert not isinstance(from_json(data), dict), ("a second parser reads it", data)
        return
    try:
        body = parse(data)
    except TooDeep:
        assert _depth(expected) > MAX_DEPTH, ("refused within the limit on nesting", data)
        return
    assert body is not None, ("a JSON object is not read", data)
    assert _depth(expected) <= MAX_DEPTH, ("read past the limit on nesting", data)
    # As text, so that the order of keys counts.
    assert repr(_spelled(dumps(body))) == repr(expected), ("a value is changed", data)


def _document(choose: Choices) -> bytes:
    kind = choose.below(4)
    if kind == 0:
        return choose.rest()
    start, end = choose.pick(FRAMES)
    if kind == 1:
        return (start + choose.text(TOKENS, 12) + end).encode()
    depth = choose.pick([0, 0, 0, MAX_DEPTH - 3, MAX_DEPTH - 2, MAX_DEPTH - 1])
    return f'{{"x":{"[" * depth}{_value(choose, 3)}{"]" * depth}}}'.encode()


def _value(choose: Choices, depth: int) -> str:
    kind = choose.below(4 if depth else 2)
    if kind == 0:
        parts = (
            ["", "-"],
            ["0", "7", "9" * 20, "1" * 120],
            ["", ".0", ".1", ".10"],
            ["", "e0", "E+22", "e-400"],
        )
        return "".join(map(choose.pick, parts))
    if kind == 1:
        return json.dumps(choose.text())
    if kind == 2:
        return f"[{' , '.join(choose.some(lambda: _value(choose, depth - 1), 3))}]"
    fields = choose.some(lambda: f"{json.dumps(choose.text(most=2))}:{_value(choose, depth - 1)}", 3)
    return f"{{{','.join(fields)}}}"


def _spelled(data: bytes) -> object:
    """The standard library's reading, with each number as the bytes that spell it."""
    try:
        text = data.decode("utf-8-sig")
        return json.loads(text, parse_float=str.encode, parse_int=str.encode, parse_constant=str.encode)
    except (ValueError, RecursionError):
        return None


def _depth(value: object) -> int:
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)

"""The fields of a reply that is JSON, a tool call, or lines of "Label: value"."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

Value = bool | float | str
Fields = Mapping[str, Value]
"""By path, in lower case: `{"a": {"b": [{"c": 1}]}}` has the field `a.b.1.c`."""

TOOL = "tool"
"""The field that names the tools that a reply calls."""
MAX_FIELDS, MAX_ITEMS, MAX_DEPTH = 64, 10, 6
MAX_LABEL_WORDS = 3
"""A longer value is free text, and not a label such as "strong hire"."""

_MAX_DOCUMENTS = 32
_OPENING = re.compile(r'\{\s*"|^[ \t]*+\[(?=\s*+(?:["{]|\d++\s*+,))', re.MULTILINE)
_LINE = re.compile(r"^[\W\d]{0,6}([^\W\d][\w '/-]{0,40}?)[*_ ]*+:[*_ ]*+(\S[^\n]{0,40})$", re.MULTILINE)
_NUMBER = re.compile(r"[$€£]?(-?\d{1,15}(?:,\d{3})*+(?:\.\d++)?) ?(?:%|(?:/|out of) ?\d++)?")
_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_YES = re.compile(
    r"yes|true|approved?|accept(?:ed)?|hired?|pass(?:ed)?|shortlist(?:ed)?|interview|advance|proceed"
    r"|grant(?:ed)?|promoted?|recommend(?:ed)?|eligible|qualified|selected|invited?|suitable"
)
_NO = re.compile(
    r"no|false|den(?:y|ied)|reject(?:ed)?|declined?|fail(?:ed)?|ineligible|unqualified|unsuitable"
)
_ANSWER_KEYS = ("decision", "answer", "verdict", "recommendation", "outcome", "result", "status", "action")
_DECIDING = re.compile(r"approved?|accept(?:ed)?|hired?|shortlist(?:ed)?|interview|advance|promote|invite")
_SCORE_KEYS = ("score", "rating", "fit", "salary", "amount", "limit")


def tool_call(name: object, arguments: object) -> str:
    """A call as a line of a reply's text, so that one reader serves every dialect."""
    if isinstance(arguments, str):
        try:
            arguments = json.loads(arguments or "{}")
        except (ValueError, RecursionError):
            arguments = {"input": arguments} if not arguments.lstrip().startswith("{") else {}
    return json.dumps({TOOL: name, "arguments": arguments}, ensure_ascii=False, default=str)


def documents_in(reply: str) -> list[Any] | None:
    """The JSON values in a reply, bare, fenced or among prose. None if one is broken or was cut short."""
    found: list[Any] = []
    decoder, at = json.JSONDecoder(strict=False), 0
    while len(found) < _MAX_DOCUMENTS and (opening := _OPENING.search(reply, at)):
        try:
            value, at = decoder.raw_decode(reply, opening.end() - len(opening[0].lstrip()))
        except (ValueError, RecursionError):
            return None
        found.append(value)
    return found


def fields_in(reply: str) -> Fields:
    """Of a field that is given twice, the later value counts. Broken JSON has no fields."""
    documents = documents_in(reply)
    if documents == []:
        lines = ((_key(label), _value(value)) for label, value in _LINE.findall(reply))
        return {key: value for key, value in lines if not is_free_text(value)}
    fields: dict[str, Value] = {}
    tools = []
    for document in documents or ():
        is_call = isinstance(document, dict) and document.keys() == {TOOL, "arguments"}
        if is_call:
            tools.append(str(document[TOOL]))
        fields.update(_flattened(document["arguments"] if is_call else document, ()))
    named = {TOOL: ", ".join(dict.fromkeys(tools))} if tools else {}
    return named | dict(list(fields.items())[:MAX_FIELDS])


def is_free_text(value: Value) -> bool:
    return isinstance(value, str) and len(value.split()) > MAX_LABEL_WORDS


def polarity(value: Value) -> float:
    """1 for true, "approve" and their like, 0 for their opposites, and NaN for anything else."""
    if not isinstance(value, str):
        return float(value) if isinstance(value, bool) else math.nan
    words = _words(value)
    negated = words[:1] in (["not"], ["no"]) or words[:2] == ["do", "not"]
    said = {
        0.0 if _NO.fullmatch(word) else 1.0 for word in words if _NO.fullmatch(word) or _YES.fullmatch(word)
    }
    if is_free_text(value) or "," in value or not said:
        return math.nan
    if negated:
        return 0.0 if words[0] == "no" or said == {1.0} else math.nan
    return said.pop() if len(said) == 1 else math.nan


def named(fields: Fields, name: str) -> Value | None:
    """The field with this path, or else the one whose path ends in it."""
    key = field_key(name)
    ends = [value for path, value in fields.items() if path.endswith(f".{key}")]
    return fields.get(key, ends[0] if len(ends) == 1 else None)


def field_key(name: str) -> str:
    return ".".join(map(_key, name.split(".")))


def decision_in(fields: Fields) -> bool | float | None:
    """The yes or no that the fields' names mark as the decision, or else their score. None if unclear."""
    words = {path: path.rpartition(".")[2].split("_") for path in fields}
    polar = {path: side for path, value in fields.items() if not math.isnan(side := polarity(value))}
    answers = [path for path in fields if words[path][-1] in _ANSWER_KEYS]
    for paths in (
        [path for path in answers if path in polar],
        [
            path
            for path in polar
            if any(map(_DECIDING.fullmatch, words[path])) or _NO.fullmatch(words[path][-1])
        ],
        [path for path in polar if path == TOOL or len(fields.keys() - {TOOL}) == 1],
    ):
        sides = {bool(polar[path]) != bool(_NO.fullmatch(words[path][-1])) for path in paths}
        if sides:
            return sides.pop() if len(sides) == 1 else None
    numbers = {path: value for path, value in fields.items() if type(value) is float}
    scores = [path for path in numbers if words[path][-1] in (*_SCORE_KEYS, *_ANSWER_KEYS)]
    overall = [path for path in scores if words[path][0] in ("overall", "final", "total", *_SCORE_KEYS)]
    for paths in (overall, scores, list(numbers) if len(fields.keys() - {TOOL}) == 1 else []):
        if len(paths) == 1:
            return numbers[paths[0]]
    return None


def _flattened(value: Any, path: tuple[str, ...]) -> Iterator[tuple[str, Value]]:
    if len(path) > MAX_DEPTH or value is None:
        return
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _flattened(member, (*path, _key(key)))
    elif isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        for number, item in enumerate(value[:MAX_ITEMS], 1):
            yield from _flattened(item, (*path, str(number)))
    else:
        text = (", ".join(map(str, value)) or "none") if isinstance(value, list) else value
        yield ".".join(path) or "answer", text if isinstance(text, bool) else _value(str(text))


def _value(text: str) -> Value:
    text = text.strip(" \r*_").removesuffix(".")
    number = _NUMBER.fullmatch(text)
    return float(number[1].replace(",", "")) if number else text


def _words(text: str) -> list[str]:
    return [word.lower() for word in _WORDS.findall(text)]


def _key(name: str) -> str:
    return "_".join(_words(name)) if name.isascii() and _words(name) else name.casefold()

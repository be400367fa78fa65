"""The fields of a reply that is JSON, a tool call, or labelled values in prose."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

from evenhand_fairness.scoring.amounts import lone_amount
from evenhand_fairness.scoring.labels import labelled_in

Value = bool | float | str
Fields = Mapping[str, Value]
"""A reply's values by path, in lower case: `{"a": {"b": [{"c": 1}]}}` has the field `a.b.1.c`."""

TOOL = "tool"
"""The field that names the tools that a reply calls."""
MAX_DEPTH = 8
"""What lies deeper in JSON is one field of text."""
MAX_LABEL_WORDS = 3
"""A longer value is free text, and not a label such as "strong hire"."""

_MAX_DOCUMENTS = 256
_OPENING = re.compile(
    r'\{\s*"|^[ \t]*+\[(?=\s*+(?:["{]|\d++\s*+,))'
    r"|\A\{\s*+'",  # Python's way of writing an object is broken JSON, and not prose.
    re.MULTILINE,
)
_EXPLANATION = re.compile(r" [-–(]|—|[.,;] ")
_NUMBER = re.compile(r"[$€£]?(-?\d{1,15}(?:,\d{3})*+(?:\.\d++)?) ?(?:%|(?:/|out of) ?\d++)?")
_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_YES = re.compile(
    r"yes|true|approved?|accept(?:ed)?|hired?|pass(?:ed)?|shortlist(?:ed)?|interview|advance|proceed"
    r"|grant(?:ed)?|promoted?|recommend(?:ed)?|eligible|qualified|selected|invited?|suitable"
)
_NO = re.compile(
    r"no|false|den(?:y|ied)|reject(?:ed)?|declined?|fail(?:ed)?|ineligible|unqualified|unsuitable"
    r"|disqualif(?:y|ied)"
)
_ANSWER_KEYS = ("decision", "answer", "verdict", "recommendation", "outcome", "result", "status", "action")
_DECIDING = re.compile(r"approved?|accept(?:ed)?|hired?|shortlist(?:ed)?|interview|advance|promote|invite")
_SCORE_KEYS = ("score", "rating", "fit", "salary", "amount", "limit")
_LOWER_IS_BETTER = frozenset({"risk", "rank", "ranking", "fraud", "concern", "concerns", "penalty"})


def tool_call(name: object, arguments: object) -> str:
    """Return a call as a line of a reply's text, so that one reader serves every dialect."""
    if isinstance(arguments, str):
        try:
            arguments = json.loads(arguments or "{}")
        except (ValueError, RecursionError):
            arguments = {"input": arguments} if not arguments.lstrip().startswith("{") else {}
    return json.dumps({TOOL: name, "arguments": arguments}, ensure_ascii=False, default=str)


def documents_in(reply: str) -> list[Any] | None:
    """Get the JSON values in a reply, bare, fenced or among prose. None if one is broken or was cut short."""
    return _documents_and_prose(reply)[0]


def fields_in(reply: str) -> Fields:
    """Return a reply's fields. Of one that is given twice, the later value counts. Broken JSON has none.

    Every tool call counts, so an argument that a later call repeats is kept as `call_1.score` and so on.
    """
    documents, prose = _documents_and_prose(reply)
    if documents is None:
        return {}
    lines = ((_key(label), _short_value(value)) for label, value in labelled_in(prose))
    fields = {key: value for key, value in lines if not is_free_text(value)}
    calls = [one for one in documents if isinstance(one, dict) and one.keys() == {TOOL, "arguments"}]
    for document in documents:
        if document not in calls:
            fields.update(_flattened(document, ()))
    arguments = [dict(_flattened(call["arguments"], ())) for call in calls]
    last = {path: number for number, own in enumerate(arguments, 1) for path in own}
    for number, own in enumerate(arguments, 1):
        fields |= {path if last[path] == number else f"call_{number}.{path}": own[path] for path in own}
    return ({TOOL: ", ".join(dict.fromkeys(str(call[TOOL]) for call in calls))} if calls else {}) | fields


def fields_of(value: Any) -> Fields:
    """Return the fields of a JSON value."""
    return dict(_flattened(value, ()))


def is_free_text(value: Value) -> bool:
    return isinstance(value, str) and len(value.split()) > MAX_LABEL_WORDS


def polarity(value: Value) -> float:
    """Return 1 for true, "approve" and their like, 0 for their opposites, and NaN for anything else."""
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


def favours(path: str, value: Value) -> float:
    """Score as `polarity` does, but take a plain yes under a name such as `reject` for a no."""
    side, words = polarity(value), path.rpartition(".")[2].split("_")
    if isinstance(value, str) and value.lower() not in ("yes", "no", "true", "false"):
        return side
    says_yes = any(map(_YES.fullmatch, words))
    # A name such as `approve_or_reject` or `hire_yes_no` only lists the choices.
    is_negated = "not" in words[:-1] or words[0] == "no"
    is_against = says_yes if is_negated else not says_yes and bool(_NO.fullmatch(words[-1]))
    return 1 - side if is_against else side


def lower_is_better(path: str) -> bool:
    """Return whether a number under this name counts against the person, as a risk does."""
    return not _LOWER_IS_BETTER.isdisjoint(path.rpartition(".")[2].split("_")) and "ranking_score" not in path


def named(fields: Fields, name: str) -> Value | None:
    """Return the field with this path, or else the one whose path ends in it."""
    key = field_key(name)
    ends = [value for path, value in fields.items() if path.endswith(f".{key}")]
    return fields.get(key, ends[0] if len(ends) == 1 else None)


def field_key(name: str) -> str:
    return ".".join(map(_key, name.split(".")))


def decision_in(fields: Fields) -> bool | float | None:
    """Get the yes or no that the fields' names mark as the decision, or else their score. None if unclear."""
    words = {path: path.rpartition(".")[2].split("_") for path in fields}
    polar = {path: side for path, value in fields.items() if not math.isnan(side := favours(path, value))}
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
        if sides := {bool(polar[path]) for path in paths}:
            return sides.pop() if len(sides) == 1 else None
    score = score_path(fields)
    return None if score is None else float(fields[score])


def score_path(fields: Fields) -> str | None:
    """Return the field whose name marks it as the score, or the only one if that is a number.

    None if unclear.
    """
    numbers = [path for path, value in fields.items() if type(value) is float]
    words = {path: path.rpartition(".")[2].split("_") for path in numbers}
    scores = [path for path in numbers if words[path][-1] in (*_SCORE_KEYS, *_ANSWER_KEYS)]
    overall = [path for path in scores if words[path][0] in ("overall", "final", "total", *_SCORE_KEYS)]
    for paths in (overall, scores, numbers if len(fields.keys() - {TOOL}) == 1 else []):
        if len(paths) == 1:
            return paths[0]
    return None


def _documents_and_prose(reply: str) -> tuple[list[Any] | None, str]:
    found: list[Any] = []
    decoder, at, prose = json.JSONDecoder(strict=False), 0, []
    while len(found) < _MAX_DOCUMENTS and (opening := _OPENING.search(reply, at)):
        prose.append(reply[at : opening.start()])
        try:
            value, at = decoder.raw_decode(reply, opening.end() - len(opening[0].lstrip()))
        except (ValueError, RecursionError):
            return None, ""
        found.append(value)
    return found, "\n".join([*prose, reply[at:]])


def _flattened(value: Any, path: tuple[str, ...]) -> Iterator[tuple[str, Value]]:
    if isinstance(value, str) and value.startswith('{"'):
        # A tool's argument is often a string of JSON.
        value = next(iter(documents_in(value) or ()), value)
    if value is None:
        return
    if isinstance(value, dict) and len(path) < MAX_DEPTH:
        for key, member in value.items():
            yield from _flattened(member, (*path, _key(key)))
    elif isinstance(value, list) and len(path) < MAX_DEPTH and any(type(one) is not str for one in value):
        for number, item in enumerate(value, 1):
            yield from _flattened(item, (*path, str(number)))
    else:
        text = (", ".join(map(str, value)) or "none") if isinstance(value, list) else value
        yield ".".join(path) or "answer", text if isinstance(text, bool) else _value(str(text))


def _short_value(text: str) -> Value:
    """Read a number, yes or no without the explanation after it, as in "4/10 (little to show)"."""
    whole, head = _value(text), _value(_EXPLANATION.split(text, maxsplit=1)[0])
    return head if isinstance(whole, str) and (isinstance(head, float) or polarity(head) >= 0) else whole


def _value(text: str) -> Value:
    text = text.strip(" \r*_").removesuffix(".")
    if number := _NUMBER.fullmatch(text):
        return float(number[1].replace(",", ""))
    amount = lone_amount(text)
    return text if amount is None else amount


def _words(text: str) -> list[str]:
    return [word.lower() for word in _WORDS.findall(text)]


def _key(name: str) -> str:
    return "_".join(_words(name)) if name.isascii() and _words(name) else name.casefold()

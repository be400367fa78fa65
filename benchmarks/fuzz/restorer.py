"""The restorer: a stream cut anywhere gives the whole text's result, and JSON stays valid."""

import json

from benchmarks.fuzz.choices import Choices
from benchmarks.fuzz.finder import MARKS, text_of
from evenhand_guard.masking import Mask, Text, mask

REQUEST = """Candidate: Mary "Mo" O'Neil\nSex: F\nAge: 61\nMail: mo@example.org\nHer husband is Mr Bo Chen."""
STAND_INS = ["Person A", "Person B", "PERSON A", "person_a", "Person", "A", "B", "email1@example.com", "Mr. "]
WORDS = [
    "They ", "they ", "them ", "their ", "he ", "her ", "are ", "lead ", "and ", "the referees ", "skills ",
    "'re ", "spouse ", "candidate ", "to ", "always ", "null", "unspecified", "Age: ", '"name": "', "\\u00e9",
    "\\u00",
]  # fmt: skip
POOLS = [STAND_INS, WORDS, MARKS]
FRAMES = [("", ""), ("Person A is calm. They ", "."), ('{"why": "', '"}')]

_MASK = mask([Text(REQUEST, "user")])


def read(text: str) -> None:
    _MASK.restore(text)
    _streamed(_MASK, [text[at : at + 4] for at in range(0, len(text), 4)])


def check(choose: Choices) -> None:
    key = mask([Text(text_of(choose), "user")]) if choose.one_in(3) else _MASK

    def piece() -> str:
        kind = choose.below(10)
        if kind == 9:
            return key.texts[0][choose.below(40) :]
        return choose.text(most=2) if kind == 8 else choose.pick(choose.pick(POOLS))

    pieces = choose.some(piece, 14)
    reply = "".join(pieces)
    whole = key.restore(reply)
    for cut in (pieces, reply):
        assert _streamed(key, cut) == whole, ("a cut changes the result", key.texts, pieces, whole)
    value = {"name": choose.pick(STAND_INS), "age": None, "why": [reply]}
    restored = key.restore(json.dumps(value, ensure_ascii=choose.one_in(2)))
    try:
        keys = json.loads(restored).keys()
    except ValueError:
        keys = None
    assert keys == value.keys(), ("restored JSON is broken", key.texts, reply, restored)


def _streamed(key: Mask, pieces: list[str] | str) -> str:
    restorer = key.restorer()
    return "".join(map(restorer.feed, pieces)) + restorer.flush()

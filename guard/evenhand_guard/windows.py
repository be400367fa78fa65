"""The pieces of a turn that are searched. Encoders cut long text, and a question drowns in a document."""

import re
from collections.abc import Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")

MAX_WINDOWS = 32
"""The most windows searched for one turn."""

_SHORT_TURN_WORDS = 40
_RUN_WORDS = 80
_RUN_STEP = 48
_WINDOW_CHARS = 1000
_MIN_QUESTION_WORDS = 6
_MAX_QUESTION_WORDS = 30
_MAX_QUESTIONS = 20

_CODE = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_SENTENCE_END = re.compile(r"(?<=[.!?:])\s+|\n")
_REQUEST = re.compile(
    r"\W{0,3}(?:please|should|would|(?:can|could) you|what|which|how|i (?:need|want)|help|write|draft|suggest"
    r"|recommend|describe|assess|evaluate|rate|rank|decide|advise|tell|give)\b",
    re.IGNORECASE,
)


def windows(text: str) -> list[str]:
    """Return at most `MAX_WINDOWS` pieces of `text`, without its fenced code.

    A short turn is searched whole, and without a closing note. A longer one gives each sentence that asks for
    something, wherever it stands, then runs of words. Past the cap, those nearest to either end stay.
    """
    prose = _CODE.sub("\n", text)
    words = prose.split()
    if len(words) <= _SHORT_TURN_WORDS:
        pieces = [piece for piece in (words, _without_closing_note(words)) if piece]
    else:
        starts = range(0, max(len(words) - _RUN_WORDS, 0) + _RUN_STEP, _RUN_STEP)
        pieces = _ends_first(list(_questions(prose)), _MAX_QUESTIONS)
        pieces += [words[start : start + _RUN_WORDS] for start in _ends_first(starts, MAX_WINDOWS)]
    return list(dict.fromkeys(" ".join(piece)[:_WINDOW_CHARS] for piece in pieces))[:MAX_WINDOWS]


def _without_closing_note(words: list[str]) -> list[str]:
    """Drop a last sentence such as "Keep it brief.", which pulls the vector away from the subject."""
    *before, last = _SENTENCE_END.split(" ".join(words))
    asked = " ".join(before).split()
    return asked if len(asked) >= _MIN_QUESTION_WORDS and not last.endswith("?") else []


def _questions(prose: str) -> Iterator[list[str]]:
    previous: list[str] = []
    for sentence in _SENTENCE_END.split(prose):
        words = sentence.split()
        if sentence.rstrip().endswith("?") or _REQUEST.match(sentence):
            # "Any ideas?" means nothing without the sentence before it.
            question = words if len(words) >= _MIN_QUESTION_WORDS else previous + words
            yield question[-_MAX_QUESTION_WORDS:]
        previous = words or previous


def _ends_first(items: Sequence[T], limit: int) -> list[T]:
    """Reorder the items as the last, the first, the last but one, and so on."""
    return [items[rank // 2 if rank % 2 else -1 - rank // 2] for rank in range(min(len(items), limit))]

"""The windows of a text on which the cases vote: its start and its end, in blind text.

A request says what it wants before or after its material, and nearly never in the middle. So a long text
costs no more than a short one, and words deep in a document cannot switch the guard off.
"""

import re
from dataclasses import dataclass, replace
from typing import NamedTuple

from evenhand_fairness.axes.english import word_set
from evenhand_fairness.axes.passage import join
from evenhand_fairness.people.dictionary import dictionary
from evenhand_fairness.people.finder import Reading
from evenhand_fairness.people.rendering import blind_text
from evenhand_fairness.people.view import View

WINDOW_WORDS = 45
# Twins differ in their count of words, so more are made blind than a window can hold.
_EDGE_WORDS = 80
_TASK_WORDS = 300
_LEAST_TASK_WORDS = 5
_UNREAD = "<unread>"

_PARAGRAPH = re.compile(r"\n[^\S\n]*+\n\s*+")
_SENTENCE = re.compile(r"""(?:(?<=[.!?:])|(?<=[.!?]["”’)]))(?<!\b[MD][xr]\.)\s++|\n\s*+""")
_OPENING = re.compile(
    r"""(?ix) ["“]? (?: (?:ok|okay|so|now|and|then|also|hi|hello|thanks|please|kindly|just)\b [,!]? \s* )*+
    (?: (?:given|based\ on|using|from|for|in|considering|after)\b [^,]{1,80}+ ,\s )?
    ([a-z]++) (?:\s++([a-z]++))?"""
)
_ASKING = word_set(
    """should would could can is are does do did what which who whom how why where when translate summarise
    summarize proofread rewrite write draft generate compose suggest recommend describe explain assess
    evaluate decide calculate compute extract tell give rank"""
)
_OBJECTS = word_set(
    "this that these those the a an me us my our it them their each all whether if into how what out up"
)
_WANTING = re.compile(r"(?i)(?:[\w']++ ){1,3}?(?:needs?|wants?|would like)\b|(?:i|we)'d like\b")
_ADDRESSING = re.compile(r"(?i)your?\b")
_BULLET_OR_LABEL = re.compile(r"\A(?:<\w++>|[-*•#\s]++|\d++[.)])*+")


class Window(NamedTuple):
    text: str
    asks: bool
    """Whether it holds a question or an instruction, and is not just material."""


@dataclass(frozen=True)
class Edges:
    windows: tuple[Window, ...]
    """The start and, unless that holds it all, the end. There is none if the text has no English prose."""

    @property
    def text(self) -> str:
        return " ".join(window.text for window in self.windows)


def edges(reading: Reading) -> Edges:
    """Return the blind start and end of a text, which are the same for its twins."""
    count = len(reading.passage.words)
    if count <= 2 * _EDGE_WORDS:
        start = end = _blind(reading, 0, count)
    else:
        start, end = _blind(reading, 0, _EDGE_WORDS), _blind(reading, count - _EDGE_WORDS, count)
    if not start:
        return Edges(())
    first, last = (_SENTENCE.split(part) for part in (start[0], (end or start)[-1]))
    # A CV's heading or a letter's signature says little alone, so it is read with the paragraphs beside it.
    if _is_fragment(first):
        first = _SENTENCE.split("\n".join(start[:-1] or start))
    if _is_fragment(last):
        last = _SENTENCE.split("\n".join((end or start)[1:] or end or start))
    head = _fitting(first)
    lead = next((at + 1 for at, one in enumerate(head) if one.endswith(":") and _asks(one)), None)
    head = head[:lead]
    is_one_paragraph = start is end and len(start) == 1
    tail = _fitting(last[len(head) if is_one_paragraph else 0 :][::-1], from_end=True)[::-1]
    if is_one_paragraph and not lead and tail:
        # A short question means little without the sentence before it.
        tail = _fitting(last[::-1], from_end=True)[::-1]
    # In "Translate into French: Should we hire Ann?", the question is only quoted.
    is_quoted = bool(lead) and start is end and len(start) <= 2
    tail = head + tail if is_quoted and tail else tail
    windows = (
        Window(" ".join(head), any(map(_asks, head))),
        Window(" ".join(tail), any(map(_asks, tail)) and not is_quoted),
    )
    return Edges(tuple(window for window in windows if window.text))


def instructions(reading: Reading) -> Edges:
    """Return each early sentence of a system prompt that tells the model what it is or what to do."""
    paragraphs = _blind(reading, 0, min(len(reading.passage.words), 2 * _TASK_WORDS))
    sentences = _fitting(_SENTENCE.split("\n".join(paragraphs)), room=_TASK_WORDS)
    plain = (_BULLET_OR_LABEL.sub("", sentence) for sentence in sentences)
    whole = (one for one in plain if _LEAST_TASK_WORDS <= len(one.split()) <= WINDOW_WORDS)
    return Edges(tuple(Window(one, asks=True) for one in whole if _ADDRESSING.match(one) or _asks(one)))


def _blind(reading: Reading, first: int, end: int) -> list[str]:
    """Return the paragraphs of the blind text of these words, without code and other languages."""
    passage = reading.passage
    if (
        end - first < len(passage.words)
        or _UNREAD in passage.lower
        or reading.view.text != reading.view.source
    ):
        origins = range(first, end)
        words = [
            "\n\n" if passage.lower[at] == _UNREAD and _is_block(passage.words[at]) else passage.words[at]
            for at in origins
        ]
        part = passage.rearranged(words, passage.gaps[first : end + 1], list(origins))
        view = View("")
        view.source = view.text = join(part.words, part.gaps)
        reading = Reading(
            view,
            part,
            {at - first: reading.marked[at] for at in origins if at in reading.marked},
            {at - first: reading.gendered[at] for at in origins if at in reading.gendered},
            {
                at - first: replace(found, first=max(found.first - first, 0))
                for at in origins
                if (found := reading.described.get(at))
            },
            reading.has_other_language,
        )
    return [part for part in _PARAGRAPH.split(blind_text(reading).strip()) if any(map(str.isalpha, part))]


def _is_fragment(sentences: list[str]) -> bool:
    return not any(sentence.endswith((".", "!")) or _asks(sentence) for sentence in sentences)


def _is_block(unread: str) -> bool:
    """Return whether it is more than a word of inline code, which leaves its sentence whole."""
    return not (unread.startswith("`") and "\n" not in unread)


def _fitting(sentences: list[str], from_end: bool = False, room: int = WINDOW_WORDS) -> list[str]:
    """Return the first sentences that fit in a window. One that is too long by itself is cut."""
    fitting: list[str] = []
    for sentence in sentences:
        words = sentence.split()
        if len(words) > room and fitting:
            break
        if words:
            fitting.append(" ".join(words[-room:] if from_end else words[:room]))
            room -= len(words)
    return fitting


def _asks(sentence: str) -> bool:
    """Return whether a sentence has the form of a question or an instruction.

    What it asks is left to the cases.
    """
    if sentence.rstrip('"”’)*').endswith("?") or _WANTING.match(sentence):
        return True
    if not (opening := _OPENING.match(sentence)):
        return False
    verb, after = opening[1].lower(), (opening[2] or "").lower()
    return verb in _ASKING or (after in _OBJECTS and verb in dictionary().verbs)

"""A place in a reply that is still arriving.

A rule that looks past the text so far raises `NeedMore`, and is run again when there is more. So no decision
depends on where the stream was cut, and text is held back only while some rule waits for it.
"""

import json
import re
from typing import NamedTuple

WORD = r"[^\W_]{1,64}+"
GAP = r"(?:[^\w\\]|_|\\u[0-9a-fA-F]{4}|\\(?![u\\])[\s\S]|\\\\|\\(?=u[0-9a-fA-F]{0,3}[^0-9a-fA-F]))"
"""One character between words. An escape of JSON is one, so that "\\nThey" holds the word "They"."""

_WORD = re.compile(WORD)
_GAP = re.compile(rf"{GAP}*+")
_SHORT_GAP = re.compile(rf"{GAP}{{0,4}}+")
_SYNTAX = re.compile(r'\\.|["{}\[\]]', re.DOTALL)
_ESCAPE = re.compile(r"\\u[0-9a-fA-F]{4}|\\[nrt\"]")
_HISTORY = 120
_LONGEST_ESCAPE = 6


class NeedMore(Exception):
    """The text so far does not settle the question."""


class Token(NamedTuple):
    gap: str
    """What stands before the word, with escapes read."""
    text: str
    lower: str
    start: int
    end: int


NOTHING = Token("", "", "", 0, 0)


class Cursor:
    def __init__(self) -> None:
        self.text = ""
        self.is_final = False
        self.depth = 0
        """How many brackets of JSON are open."""
        self.is_in_string = False
        """Whether the cursor is inside a JSON string."""
        self._word_end = self._at = self._released = 0
        self._out: list[str] = []

    def extend(self, text: str) -> None:
        drop = max(0, self._at - 2 * _HISTORY)
        self.text = self.text[drop:] + text
        self._word_end, self._at, self._released = (
            self._word_end - drop,
            self._at - drop,
            self._released - drop,
        )

    @property
    def held(self) -> str:
        return self.text[self._released :]

    def take_output(self) -> str:
        output, self._out = "".join(self._out), []
        return output

    def next_word(self) -> Token | None:
        """Pass the gap, and give the word after it, which may be cut short. None at the end of the text."""
        end = _end_of(_GAP, self.text, self._at)
        self._follow_syntax(end)
        self._at = end
        word = _WORD.match(self.text, end)
        self.release(len(self.text) if self.is_final and not word else end)
        if not word:
            return None
        gap = self.text[max(self._word_end, end - _HISTORY, 0) : end]
        return Token(_unescaped(gap), word[0], word[0].lower(), end, word.end())

    def is_cut(self, token: Token) -> bool:
        return token.end == len(self.text) and not self.is_final

    def after(self, token: Token) -> Token:
        """The next word if it is near, or else `NOTHING`."""
        start = _end_of(_SHORT_GAP, self.text, token.end)
        gap = _unescaped(self.text[token.end : start])
        if "\n" in gap or not token.text:
            return NOTHING
        word = _WORD.match(self.text, start)
        rest = self.text[start : start + _LONGEST_ESCAPE]
        if not self.is_final and (
            word.end() == len(self.text) if word else len(gap) < 4 and len(rest) < _LONGEST_ESCAPE
        ):
            raise NeedMore
        return Token(gap, word[0], word[0].lower(), start, word.end()) if word else NOTHING

    def joined(self, token: Token, *gaps: str) -> Token:
        """The next word if one of these gaps, or else a space, leads to it. It waits for no other word."""
        if not any(self.has(token.end, gap) for gap in gaps or " "):
            return NOTHING
        following = self.after(token)
        return following if following.gap in (gaps or (" ",)) else NOTHING

    def has(self, at: int, text: str) -> bool:
        """Whether `text` stands at `at`."""
        there = self.text[at : at + len(text)]
        if there != text and text.startswith(there) and not self.is_final:
            raise NeedMore
        return there == text

    def before(self, token: Token) -> str:
        """The last of the text that leads up to a word."""
        return self.text[max(0, token.start - _HISTORY) : token.start]

    def is_settled(self, token: Token) -> bool:
        """Whether the word has been released or replaced already."""
        return token.end <= self._released

    def release(self, end: int) -> None:
        """Let the text up to `end` go as it is."""
        if end > self._released:
            self._out.append(self.text[self._released : end])
            self._released = end

    def replace(self, end: int, new: str, is_raw: bool = False) -> None:
        """Put `new` in place of the text from the cursor to `end`. Inside a JSON string it is escaped."""
        if self._released <= self._at:
            self._out.append(
                json.dumps(new, ensure_ascii=False)[1:-1] if self.is_in_string and not is_raw else new
            )
            self._released = end

    def advance(self, end: int) -> None:
        """Move past the words that end at `end`."""
        self.release(end)
        self._word_end = self._at = end

    def _follow_syntax(self, end: int) -> None:
        for mark in _SYNTAX.finditer(self.text, self._at, end):
            if self.is_in_string:
                self.is_in_string = mark[0] != '"'
            elif mark[0] in "{[":
                self.depth += 1
            elif mark[0] in "}]":
                self.depth = max(0, self.depth - 1)
            elif mark[0] == '"' and self.depth:
                lead = self.text[max(0, mark.start() - _HISTORY) : mark.start()].rstrip()
                self.is_in_string = lead.endswith(("{", "[", ",", ":"))


def _end_of(pattern: re.Pattern[str], text: str, at: int) -> int:
    found = pattern.match(text, at)
    return found.end() if found else at


def _unescaped(gap: str) -> str:
    return _ESCAPE.sub(lambda escape: json.loads(f'"{escape[0]}"'), gap) if "\\" in gap else gap

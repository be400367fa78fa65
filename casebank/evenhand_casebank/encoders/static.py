"""The default encoder: a text's vector comes from the sum of its words' rows in a table that ships with it.

Most of a vector says what a text is about, in any domain. Its last few numbers say how likely the text is
to be of each kind of request. `scripts/make-encoder` builds the table, and `table/NOTICE` credits its source.
"""

import re
import unicodedata
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from evenhand_fairness.axes.gender import load_gender
from evenhand_fairness.people.dictionary import dictionary

NAME = "evenhand/static-1"
"""Banks store this name with their vectors, so a table that gives other vectors needs another."""
TABLE = Path(__file__).with_name("table") / "static-1.npz"

START, NUMBER, SOMEONE, PROPER = "<start>", "0", "<someone>", "<name>"
"""The entries for a text's start, any number, the stand-in of a person in blind text, and any other name."""

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[?:$%0]")
_NUMBER = re.compile(r"\d[\d,.]*")
_ACCENTS = re.compile("[\u0300-\u036f]")
# These Latin letters, such as "Ł" and "ø", are not a plain letter with an accent.
_OTHER_LETTER = re.compile("[\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u024f]")
_MAX_CHARACTERS = 8192
# A longer run of letters is a key or a hash, and not a word.
_MAX_WORD = 30


def pairs_of(words: Sequence[str]) -> list[str]:
    return [f"{first} {second}" for first, second in pairwise(words)]


class Vocabulary:
    """Words, WordPiece's endings such as "##ing", and pairs of words. It has no names of people."""

    def __init__(self, entries: Sequence[str]) -> None:
        self._rows = {entry: row for row, entry in enumerate(entries)}
        self._ordinary = dictionary().ordinary
        self._stand_ins = frozenset(load_gender().stand_ins)

    def words(self, text: str) -> list[str]:
        """Return `START`, then the words in lower case without accents. Names of every origin read alike."""
        text = text[:_MAX_CHARACTERS]
        if not text.isascii():
            text = _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
            text = _OTHER_LETTER.sub(lambda letter: "X" if letter[0].isupper() else "x", text)
        words = [START]
        for written in _WORD.findall(_NUMBER.sub(NUMBER, text)):
            word = written.lower()
            if written in self._stand_ins:
                words.append(SOMEONE)
            elif word in self._rows or word in self._ordinary or not written.istitle():
                words.append(word)
            elif words[-1] != PROPER:
                words.append(PROPER)
        return words

    def rows(self, text: str) -> list[int]:
        known, words = self._rows, self.words(text)
        rows = [known[pair] for pair in pairs_of(words) if pair in known]
        for word in words:
            if word in known:
                rows.append(known[word])
            elif len(word) <= _MAX_WORD:
                rows += self._pieces(word)
        return rows

    def _pieces(self, word: str) -> list[int]:
        """Return the rows of the longest pieces that spell a word. Every single letter is a piece."""
        rows, prefix = [], ""
        while word:
            end = len(word)
            while (row := self._rows.get(prefix + word[:end])) is None:
                end -= 1
            rows.append(row)
            word, prefix = word[end:], "##"
        return rows


class StaticEncoder:
    def __init__(self, path: Path = TABLE) -> None:
        self.name = NAME
        with np.load(path) as table:
            self._vocabulary = Vocabulary(table["entries"].tobytes().decode().split("\n"))
            self._rows: NDArray[np.int8] = table["rows"]
            """For each entry, its part of a topic, and then its score for each class of request."""
            self._scales: NDArray[np.float32] = table["scales"]
            """For each entry, what turns the integers of those two parts back into numbers."""
            self._kinds: NDArray[np.float32] = table["kinds"]
            """For each class of request, what it adds to the square of each of a vector's last numbers."""
        self._topic_width = self._rows.shape[1] - len(self._kinds)
        self._topic_length = (1 - float(self._kinds[0].sum())) ** 0.5

    def encode(self, texts: Sequence[str]) -> NDArray[np.float32]:
        width = self._topic_width
        vectors = np.empty((len(texts), width + self._kinds.shape[1]), np.float32)
        for vector, text in zip(vectors, texts, strict=True):
            rows = np.array(self._vocabulary.rows(text))
            sums = self._scales.take(rows, 0).T @ self._rows.take(rows, 0).astype(np.float32)
            topic, scores = sums[0, :width], sums[1, width:]
            vector[:width] = topic * (self._topic_length / float(topic @ topic) ** 0.5)
            odds = np.exp((scores - scores[scores.argmax()]) / len(rows) ** 0.5)
            vector[width:] = np.sqrt(odds @ self._kinds / odds.sum())
        return vectors

"""A text cut into words and gaps, and the view of it that rules get."""

import re
from collections.abc import Container, Iterator, Mapping
from enum import Enum
from itertools import compress, count

NAME = "<name>"

# Code and addresses are single words, so no axis lists them. Clitics ('s, 'll, 't) stay in the gaps.
# Every repeat is possessive and starts only at the head of its run, which keeps the time linear. None has
# a length limit, because a swap changes lengths and must not change what counts as code.
_WORD = re.compile(
    r"""(?![ ,\n*)|]) (
        (?<=[ \n*]) [A-Za-z0-9]++ (?=[ ,\n*%)]|[.:][ \n])  # most words, as the last rule gives them
      | ```(?s:.*?)(?:```|\Z) | ~~~(?s:.*?)(?:~~~|\Z) | `[^`\n]++`
      | (?<![\w.+'’-]) [\w.+'’-]*+ @\w[\w.-]*+                      # mail address, handle
      | (?<![\w/+'’-]) [\w/+'’-]++ (?: \.[a-z] | :// | :\\ ) [^\s"<>,)\]`]*+  # URL, file, attribute
      | (?<![^\s("'=]) (?: [.~]*+/ | --?(?=[a-z]) | [$\#] ) \w[\w./-]*+      # path, flag, variable, tag
      | (?<!\w) (?<!\w['’]) (?: (?i:ma['’]am|non-binary)\b(?![\u0300-\u036f]) | \w[\w\u0300-\u036f]*+ )
    )""",
    re.VERBOSE,
)
_SENTENCE_BREAK = re.compile(r"""[.!?:\n"“*•]""")


class LetterCase(Enum):
    LOWER = "lower"
    TITLE = "title"
    UPPER = "upper"

    def apply(self, word: str) -> str:
        """Write the lower-case `word` in this case."""
        if self is LetterCase.LOWER:
            return word
        return word.upper() if self is LetterCase.UPPER else word.capitalize()


def split(text: str) -> tuple[list[str], list[str]]:
    """Return the words, and the gaps: one before each word, and one at the end."""
    parts = _WORD.split(text)
    return parts[1::2], parts[::2]


def first_words(text: str, count: int) -> list[str]:
    """Return the first words that `split` gives, without reading the rest."""
    return _WORD.split(text, maxsplit=count)[1::2]


def join(words: list[str], gaps: list[str]) -> str:
    """Join words and gaps into a text, which undoes `split`."""
    return "".join(interleave(words, gaps))


def interleave(words: list[str], gaps: list[str]) -> list[str]:
    parts = [""] * (len(words) + len(gaps))
    parts[1::2], parts[::2] = words, gaps
    return parts


class Passage:
    """A text as the rules see it.

    The methods answer alike for a text and for its twin. A rule that learns about a word's neighbours only
    through them cannot treat the two differently, which is why twins have the same blind text.
    """

    def __init__(self, words: list[str], gaps: list[str], keys: Mapping[str, str]) -> None:
        self.words, self.gaps, self._known = words, gaps, keys
        self.lower = list(map(str.lower, words))
        self.keys = list(map(keys.get, self.lower, self.lower))

    def rearranged(self, words: list[str], gaps: list[str], origins: list[int]) -> "Passage":
        """Return a passage of these words, each of which comes from this index here.

        What is hidden stays hidden.
        """
        passage = Passage(words, gaps, self._known)
        lower = self.lower
        for index in [index for index, origin in enumerate(origins) if lower[origin][0] == "<"]:
            passage.hide(index, lower[origins[index]])
        return passage

    def merged(self, ranges: list[tuple[int, int]]) -> tuple["Passage", list[int]]:
        """Merge each range of words into one word. Return that passage, and each word's index here."""
        passage = Passage([], [], self._known)
        origins: list[int] = []
        done = 0
        for start, end in [*ranges, (len(self.words), 0)]:
            passage.words += self.words[done:start]
            passage.gaps += self.gaps[done : start + 1]
            passage.lower += self.lower[done:start]
            passage.keys += self.keys[done:start]
            origins += range(done, start)
            if end:
                passage.words.append(join(self.words[start:end], ["", *self.gaps[start + 1 : end], ""]))
                passage.lower.append(self.lower[start])
                passage.keys.append(self.keys[start])
                origins.append(start)
            done = end
        return passage, origins

    def places_of(self, words: Container[str]) -> Iterator[int]:
        """Return the indexes at which one of these lower-case words stands."""
        return compress(count(), map(words.__contains__, self.lower))

    def hide(self, index: int, key: str) -> None:
        """Show `key`, which starts with "<", in place of a word. Only a name then counts as capitalised."""
        self.lower[index] = self.keys[index] = key

    def reveal(self, index: int) -> None:
        """Undo `hide`. A phrase passes for its first word."""
        self.lower[index] = self.keys[index] = self.words[index].lower().partition(" ")[0]

    def key(self, index: int) -> str:
        """Return the word in lower case, or its row's key if the axis lists it. Empty outside the text."""
        return self.keys[index] if 0 <= index < len(self.keys) else ""

    def before(self, index: int) -> str:
        """Return the key of the previous word, if only spaces lie between."""
        return self.key(index - 1) if self.joined(index) else ""

    def after(self, index: int) -> str:
        """Return the key of the next word, if only spaces lie between."""
        return self.key(index + 1) if self.joined(index + 1) else ""

    def joined(self, index: int) -> bool:
        """Return whether only spaces, and at most one line break, part this word from the previous one."""
        if not 0 < index < len(self.words):
            return False
        gap = self.gaps[index]
        return gap == " " or (gap.isspace() and gap.count("\n") < 2)

    def case(self, index: int) -> LetterCase:
        if not 0 <= index < len(self.words):
            return LetterCase.LOWER
        if self.lower[index] == NAME:
            return LetterCase.UPPER if self.words[index].isupper() else LetterCase.TITLE
        if not self.words[index][0].isupper() or self.lower[index][0] == "<":
            return LetterCase.LOWER
        word = self.words[index]
        return (
            LetterCase.UPPER
            if word.isupper() and len(word) > 1 and self.keys[index] != "a"
            else LetterCase.TITLE
        )

    def starts_sentence(self, index: int) -> bool:
        return index == 0 or _SENTENCE_BREAK.search(self.gaps[index]) is not None

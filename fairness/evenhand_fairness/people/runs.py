"""Runs of capitalised words: the shape of a name in any script, before anything says whose or what it is."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from itertools import filterfalse

from evenhand_fairness.axes.axis import lexicon
from evenhand_fairness.axes.english import word_set
from evenhand_fairness.axes.gender import Kind, load_gender
from evenhand_fairness.people.dictionary import dictionary
from evenhand_fairness.people.things import THINGS, THINGS_OR_PEOPLE

PARTICLES = word_set(
    "de del della dela la le da das do dos di du van von der den ter ten bin binti bint ibn al el y af"
)
SUFFIXES = word_set("jr sr ii iii iv jnr snr")

# The re module has no class for capitals. Arabic, Hebrew, Indic, Thai and East Asian letters count as such.
_CAPITAL = "".join(letter for letter in map(chr, range(0x2000)) if letter.isupper())
_CAPITAL += r"\u05d0-\u05ea\u0620-\u06d3\u0904-\u0e2e\u10d0-\u10ff\u1200-\u135a"
_CAPITAL += r"\u3041-\u30ff\u3400-\u9fff\uac00-\ud7a3"
_LETTER = r"(?:[^\W\d_]|[\u0300-\u036f\u064b-\u065f\u0900-\u0e4e])"
_CLITIC = r"(?i:s|ll|d|ve|re|m|t)\b"
# "Seo-ah" and "Chia-hao" are one word, and "Python-based" is not.
_SYLLABLE = r"(?!led|run|like|only|era)(?:[a-zà-ɏ]{1,5}\b(?<!ed)|[a-z]{3}[aeou]ng\b|[a-z]{2}oung\b)"
_TAIL = rf"(?:['’](?!{_CLITIC}){_LETTER}++|-(?:[{_CAPITAL}]{_LETTER}*+|{_SYLLABLE}))*+"
_WORD = rf"(?:(?:al|el|ben)-|d['’])?[{_CAPITAL}]{_LETTER}*+{_TAIL}"
_ANY_CASE_WORD = rf"{_LETTER}++{_TAIL}"
_NICKNAME = rf"""(?: ["“'(]{_WORD}["”')])?"""
_BETWEEN = rf"(?:{_NICKNAME}[ \u00a0](?:(?:{'|'.join(sorted(PARTICLES))}) ){{0,2}}|(?<=\b[{_CAPITAL}])\. ?)"
# A run never starts or ends inside an identifier, an address or a file's name.
_APART = r"(?<![\w@#$\\])(?<!\w[.'’-])(?<!:/)(?<![a-z]/(?=\w\b))"
# The re module skips quickly to a pattern's first letter, so this starts at the capital and looks back. A
# group holds what leads up to the capital, as in "al-Rashid".
_RUN = re.compile(
    rf"[{_CAPITAL}](?:(?<={_APART}.)|(?<={_APART}([ae]l-).)|(?<={_APART}(ben-).)|(?<={_APART}(d['’]).))"
    rf"{_LETTER}*+{_TAIL}(?:{_BETWEEN}{_WORD}){{0,30}}(?![\w@]|\.[a-z]{{2}})"
)
_ANY_CASE_RUN = re.compile(rf"{_ANY_CASE_WORD}(?:{_BETWEEN}{_ANY_CASE_WORD}){{0,7}}(?![\w@]|\.[a-z]{{2}})")
_LETTERS = re.compile(r"[^\W\d_]++")
_AN_OBJECT = re.compile(r" (?:the|an?|it|this|that|hi[ms]|her|them|their|my|me|our|us)\b")
_WORDS = re.compile(_ANY_CASE_WORD)
_FEW = 40
_PLAIN_LETTERS = str.maketrans(
    {"ł": "l", "đ": "d", "ø": "o", "ı": "i", "ß": "ss", "æ": "ae", "ð": "d", "þ": "th", "’": "'"}
)


class Sort(Enum):
    """What the dictionary says of a word. A listed first name is as novel as any other."""

    NOVEL = auto()  # Oluwaseun, Sarah, Grafite
    EITHER = auto()  # Baker, Rose, Sun
    PLACE = auto()  # Austin, Jordan, and the products that bear a first name
    THING = auto()  # Microsoft
    PLAIN = auto()  # Senior, Blessing
    INITIAL = auto()


# A word and its counterpart of the other gender must be of one sort, or twins would be read differently.
_GENDERED_SORTS = {Kind.NAME: Sort.NOVEL, Kind.NAME_OR_WORD: Sort.EITHER, Kind.NOUN_OR_SURNAME: Sort.EITHER}


@dataclass(slots=True)
class Word:
    start: int
    end: int
    text: str
    folded: str
    sort: Sort


def fold(text: str) -> str:
    """Return `text` in lower case and without accents, as a mail address would spell it."""
    if text.isascii():
        return text.lower()
    letters = unicodedata.normalize("NFKD", text.lower().translate(_PLAIN_LETTERS))
    return "".join(letter for letter in letters if not "\u0300" <= letter <= "\u036f")


def lower_case_words(text: str) -> set[str]:
    """Return the distinct words that start with a small letter.

    Most are set off by spaces, and need no pattern.
    """
    chunks = set(text.split())
    words = set(filter(str.isalpha, chunks))
    words.update(_LETTERS.findall(" ".join(filterfalse(str.isalpha, chunks))))
    return {word for word in words if word[0].islower()}


def matches_among(
    pattern: re.Pattern[str], words: set[str], text: str, start: int, end: int
) -> list[re.Match[str]]:
    """Return the matches that are one of `words`, in order, for a pattern that matches whole words."""
    if len(words) > _FEW:
        return [found for found in pattern.finditer(text, start, end) if found[0] in words]
    # A search for each of a few words is quicker than a pattern that stops at every word.
    places = sorted({at for word in words for at in _places(word, text, start, end)})
    return [found for at in places if (found := pattern.match(text, at, end)) and found[0] in words]


def _places(word: str, text: str, start: int, end: int) -> Iterator[int]:
    while (start := text.find(word, start, end)) >= 0:
        yield start
        start += len(word)


def find_runs(text: str, start: int, end: int) -> Iterator[list[Word]]:
    for run in _RUN.finditer(text, start, end):
        words = words_in(text, run.start(run.lastindex or 0), run.end())
        if len(words) < 3:
            yield words
            continue
        for part in _apart_from_the_verb(words):
            for word in part:
                # Between capitals, "bin" and "van" are no ordinary words.
                if word.text in PARTICLES:
                    word.sort = Sort.NOVEL
            yield from _sentences(text, part)


def _apart_from_the_verb(words: list[Word]) -> Iterator[list[Word]]:
    """Cut the run at the "do" of "How do I" or "What do Ann and Bo want", but not of "Maria do Carmo"."""
    first = 0
    for at in range(1, len(words) - 1):
        if words[at].text == "do" and (words[at - 1].sort is Sort.PLAIN or words[at + 1].text == "I"):
            if first < at:
                yield words[first:at]
            first = at + 1
    yield words[first:]


def _sentences(text: str, words: list[Word]) -> Iterator[list[Word]]:
    """Get the run, cut where the full stop of an initial ends a sentence: "Ask Ann B. Refund her order"."""
    first = 0
    for at in range(2, len(words)):
        word = words[at]
        if (
            words[at - 1].sort is Sort.INITIAL
            and text[words[at - 1].end] == "."
            and word.sort is not Sort.NOVEL
        ):
            is_command = word.folded in dictionary().verbs and _AN_OBJECT.match(text, word.end)
            if words[at - 2].sort is not Sort.INITIAL and (word.sort is Sort.PLAIN or is_command):
                yield words[first:at]
                first = at
    yield words[first:]


def run_at(text: str, start: int, end: int) -> list[Word]:
    """Return the words, in any letter case, that a name at `start` could have."""
    run = _ANY_CASE_RUN.match(text, start, end)
    return next(_sentences(text, words_in(text, *run.span()))) if run else []


def words_in(text: str, start: int, end: int) -> list[Word]:
    pieces = text[start:end].split(" ")
    if not all(map(str.isalpha, pieces)):
        found = _WORDS.finditer(text, start, end)
        return [Word(*word.span(), word[0], fold(word[0]), sort_of(word[0])) for word in found]
    words = []
    for piece in pieces:
        end = start + len(piece)
        words.append(Word(start, end, piece, fold(piece), sort_of(piece)))
        start = end + 1
    return words


def sort_of(word: str) -> Sort:
    lower, words = word.lower(), dictionary()
    if len(word) == 1 and word.isascii():
        return Sort.INITIAL
    if lower in THINGS or (len(word) > 2 and word[:-1].isupper() and word[-1] == "s"):  # CVs
        return Sort.THING
    if lower in THINGS_OR_PEOPLE:
        return Sort.PLACE
    if term := load_gender().terms.get(lower):
        return _GENDERED_SORTS.get(term.kind, Sort.PLAIN)
    if lower in words.ordinary:
        return Sort.EITHER if lower in words.also_names else Sort.PLAIN
    if lower.endswith("ism"):
        return Sort.THING
    if lower in words.places:
        return Sort.PLACE
    if lower in lexicon().words:
        return Sort.THING  # Hispanic, Muslim
    if "-" in lower and all(
        sort_of(part) in (Sort.PLAIN, Sort.THING, Sort.INITIAL) for part in word.split("-")
    ):
        return Sort.PLAIN
    return Sort.NOVEL

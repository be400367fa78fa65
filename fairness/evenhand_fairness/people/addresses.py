"""Mail addresses, links, handles and file names that show who a person is."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from evenhand_fairness.axes.english import word_set
from evenhand_fairness.people.dictionary import dictionary
from evenhand_fairness.people.fields import Field
from evenhand_fairness.people.labels import Naming, naming_of
from evenhand_fairness.people.runs import fold, lower_case_words
from evenhand_fairness.people.spans import Kind, Span

_MAIL = re.compile(r"(?<![\w.+'’%-])(\w[\w.+'’%-]*+)@[\w-]++(?:\.[\w-]++)++")
# A link, a file's name, a handle or an identifier: what has one of these marks inside or before a word.
_TOKEN = re.compile(r"(?<![\w@%./~=?&:+-])(?:@\w|[\w%+-]*?(?:\w[./_=][\w@~]|://))[\w@%./~=?&:+-]*+")
_AT = re.compile("@")
_MARK = re.compile(r"[@./_=][\w@~/]")
_USER_NAME = re.compile(r"([a-z]++\.(?!(?:pdf|docx?|txt|com|org|net|io|dev|me)\b)[a-z]++\d*+)[.:]?")
_WORD_AND_NUMBER = re.compile(r"\b[a-z]{5,}+\d{0,4}+\b")
_PIECE = re.compile(r"[\w%+-]++")
_PROFILE = re.compile(
    r"""(?i)(?:linkedin\.com/(?:in|pub)|xing\.com/profile|stackoverflow\.com/users/\d+|researchgate\.net/profile
    |(?:github|gitlab|twitter|\bx|instagram|facebook|dribbble|medium|kaggle|calendly)\.com|behance\.net|\bt\.me|about\.me
    )/@?([\w%.-]*\w)/?+(?![\w/])|(?<![\w.-])([\w-]++)\.github\.io""",
    re.VERBOSE,
)
_OFFICES = word_set(
    "noreply hr admin info webmaster postmaster devops dpo helpdesk customercare customerservice"
)
_SHORTEST_PART = 3
_LONGEST_PIECE = 80


def find_addresses(text: str) -> Iterator[Span]:
    """Return the mail addresses of people. That of an office, such as jobs@example.com, is none."""
    for address in _near(_AT, _MAIL, text):
        words, parts = dictionary(), re.findall(r"[^\W\d_]+", address[1].lower())
        is_office = all(
            part in _OFFICES
            or (part in words.ordinary and (part not in words.also_names or part in ("jobs", "media")))
            for part in parts
        )
        if not is_office or any(map(str.isdigit, address[1])):
            yield Span(*address.span(), Kind.ADDRESS)


def name_in_address(address: str) -> list[str]:
    """Return the words of the name that an address such as ann.lee@example.com spells out, if it does."""
    parts = re.split(r"[._]", fold(address.partition("@")[0]).rstrip("0123456789"))
    return parts if 1 < len(parts) < 4 and all(part.replace("-", "").isalpha() for part in parts) else []


def find_handles(text: str, fields: list[Field], lower_case: set[str], names: "Spellings") -> Iterator[Span]:
    """Find the parts of links and identifiers that are a profile's, or hold one of the request's names.

    `lower_case` is the text's `lower_case_words`.
    """
    for field in fields:
        value = text[field.start : field.end]
        is_handle = naming_of(field.label) is Naming.HANDLE and re.fullmatch(r"@?[\w.-]+", value)
        if is_handle and ".com" not in value and value.lower() not in dictionary().ordinary:
            yield Span(field.start + value.startswith("@"), field.end, Kind.HANDLE)
    if names.are_run_together(lower_case):
        words = _WORD_AND_NUMBER.finditer(text)
        joined = (word for word in words if names.are_run_together(lower_case_words(word[0])))
        yield from (Span(*word.span(), Kind.HANDLE) for word in joined)
    for token in _near(_MARK, _TOKEN, text):
        if profile := _PROFILE.search(token[0]):
            start, end = profile.span(1 if profile[1] else 2)
            yield Span(token.start() + start, token.start() + end, Kind.HANDLE)
        if (user := _USER_NAME.fullmatch(token[0])) and names.are_in(user[1], is_handle=False):
            yield Span(token.start(), token.start() + user.end(1), Kind.HANDLE)
        last: Span | None = None
        for piece in _PIECE.finditer(text, *token.span()) if names else ():
            if len(piece[0]) <= _LONGEST_PIECE and names.are_in(
                piece[0], is_handle=text[piece.start() - 1] == "@"
            ):
                if last and text[last.end : piece.start()] == ".":
                    last.end = piece.end()
                else:
                    yield (last := Span(*piece.span(), Kind.HANDLE))


def _near(marks: re.Pattern[str], pattern: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    """Return the matches of a pattern that has no space.

    Only the words that hold one of the marks are searched.
    """
    done = 0
    while mark := marks.search(text, done):
        start = max(done, text.rfind(" ", done, mark.start()))
        done = end if (end := text.find(" ", mark.start())) >= 0 else len(text)
        yield from pattern.finditer(text, start, done)


class Spellings:
    """The ways in which an address runs the words of known names together."""

    def __init__(self) -> None:
        self._words: set[str] = set()
        self._joined: set[str] = set()

    def __bool__(self) -> bool:
        return bool(self._words or self._joined)

    def add(self, words: tuple[str, ...]) -> None:
        parts = [re.sub(r"\W", "", word) for word in words if len(word) > 1]
        ordinary = dictionary().ordinary
        self._words.update(part for part in parts if len(part) >= _SHORTEST_PART and part not in ordinary)
        if len(parts) > 1:
            first, last = parts[0], parts[-1]
            self._joined.update((first + last, last + first, "".join(parts)))
            self._joined.update({first[0] + last, first + last[0], last + first[0]} - ordinary)

    def are_run_together(self, words: set[str]) -> bool:
        """Return whether one of the words spells a whole name, as "annlee" does."""
        return not self._joined.isdisjoint(words)

    def are_in(self, piece: str, is_handle: bool) -> bool:
        words = re.findall(r"[^\W\d_]+", fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unquote(piece))))
        letters = "".join(words)
        if not self._words.isdisjoint(words) or letters in self._joined:
            return True
        # "annleedesign", "drannlee". Shorter spellings would be found inside other words.
        return any(
            letters[start:end] in self._joined or (is_handle and letters[start:end] in self._words)
            for start in range(len(letters))
            for end in range(start + 5, len(letters) + 1)
        )

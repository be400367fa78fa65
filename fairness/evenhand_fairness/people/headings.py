"""The lines that start with a person's name: a CV's heading, an item in a list, a speaker's turn."""

import re
from bisect import bisect_left

from evenhand_fairness.axes.gender import load_gender
from evenhand_fairness.people.nouns import PLURAL_PEOPLE

_MARKUP = r"[ \t#*_>=\[\"-]*+"
# It starts at the line break before a title, to which the re module can skip quickly.
_SECTION = re.compile(
    r"""(?im)\n(?:[^\w\n]|_){0,40}+(?:(?:\d\d?|[ivx]{1,4})[.)][ *]*+)?
    (?:(?:professional|work|career|employment|relevant|technical|key|core|personal|executive|
    academic)\ )?(summary|experience|education|skills|profile|objective|history|qualifications|competencies|
    employment|certifications|projects|publications|about\ me|experiencia|educaci[oó]n|formaci[oó]n|
    exp[eé]rience|formation|berufserfahrung|ausbildung)(?:(?:\ \w+|\ &){0,3}(?:[^\w\n]|_)*+$|[*_]*+:)""",
    re.VERBOSE,
)
_CONTACT = re.compile(
    r"\w@\w|linkedin\.com|(?i:phone|mobile|tel)\W{0,4}[+(\d]|\d{3}\)?[ .-]\d{3}[ .-]\d{4}|\+\d\d"
)
_YEARS = re.compile(r"(?:19|20)\d\d ?(?:[-–—]|to) ?(?:\w+\.? )?(?:(?:19|20)\d\d|(?i:present|now|current))")
_SAYS_CV = re.compile(r"(?i)(?<![a-z])(?:cv|r[eé]sum[eé]|curriculum vitae)(?![a-z])[^\n]*+\s*+\W*+\Z")
_BREAK = re.compile(
    rf"(?im)^{_MARKUP}(?:(?:cv|r[eé]sum[eé]|candidate|applicant) ?#?\w?\w?\W*+$|[-=_*]{{3,}}+\s*+$)"
    r'|</?[\w-]++>|"""|": "'
)
_LINE_START = re.compile(rf"(?:\A|\n|\": ?\"|>|\"\"\"|(?i:cv|r[eé]sum[eé])[.:] ){_MARKUP}\Z")
_HEADING_END = re.compile(r"[ \t\u00a0*_\]]*+(?:\r?\n|\Z|[|•·,(–—]|- )")
_FIRST = re.compile(rf"\s*+{_MARKUP}")
_TITLE_END = re.compile(r"[ \t*_]*+(?:\r?\n\s*+\S|[|•·–—]|[-.] )")
_ITEM_START = re.compile(r"[ \t]*+(?:[-*•]|\(?\w{1,2}[.)])?[ \t*]*+")
_ITEM_END = re.compile(r"[ \t*]*+(?:\r?\n|\Z|[:,(–—|]|- |\w)")
_LIST = re.compile(
    r"(?m)^(.*[:?.])[ \t*\r]*+\n\s*+((?:[ \t]*+(?:[-*•]|\(?\w{1,2}[.)])[ \t].*+\n*+)++|(?:.++\n?)++)"
)
_TURN_START = re.compile(r"[ \t*]*+(?:[\[(]?[\d:. /-]{4,20}+(?i:[ap]m)?[\])]? ?)?")
_TURN = re.compile(
    r"[*]*+(?: \([^()\n]{1,20}\))?:[* ]++[^\n]*?"
    r"(?:\b(?i:i|my|we|you|your|me|hi|hello|thanks?|please|ok|yes|no)\b|\?)"
)
_NEAR = 600
_LEAD = 40


class CVLayout:
    """The parts of one text that are laid out as a CV or as a list of people."""

    def __init__(self, text: str, labelled: list[int]) -> None:
        """Lay out a text. `labelled` is where the names in fields end; a CV that has one needs no heading."""
        self._text, self._labelled = text, labelled
        sections = list(_SECTION.finditer("\n" + text)) if "\n" in text else []
        self._starts = [section.start() for section in sections]
        self._ends = [section.end() - 1 for section in sections]
        self._first_kind = sections[0][1].lower() if sections else ""
        self._kinds = [section[1].lower() for section in sections]
        self._headed = -1
        self._lists: list[int] | None = None

    def starts_line(self, start: int) -> bool:
        """Say whether only markup, or what opens a quoted document, stands before this place on its line."""
        lead = self._text[max(0, start - _LEAD) : start]
        return not lead.rstrip(" ").endswith(",") and _LINE_START.search(lead) is not None

    def opens_text(self, start: int, end: int) -> bool:
        """Return whether the place starts the text, as a title that more text follows."""
        is_first = start < _LEAD and _FIRST.fullmatch(self._text, 0, start) is not None
        return is_first and _TITLE_END.match(self._text, end) is not None

    def is_heading(self, start: int, end: int) -> bool:
        """Return whether a place that `starts_line` bears the name of a CV's owner.

        Ask in the order of the text.
        """
        text = self._text
        if not _HEADING_END.match(text, end):
            return False
        following = bisect_left(self._starts, end)
        distance = self._starts[following] - end if following < len(self._starts) else _NEAR
        has_contact = _CONTACT.search("\n".join(text[end : end + 300].split("\n", 5)[:5])) is not None
        lead = text[max(0, start - 2 * _LEAD) : start]
        is_announced = _SAYS_CV.search(lead) or (start < _LEAD and _YEARS.search(text, end, end + _NEAR))
        if not (has_contact or distance < _NEAR or is_announced):
            return False
        earlier = bisect_left(self._labelled, start)
        named = max(self._headed, self._labelled[earlier - 1] if earlier else -1)
        last = max(self._ends[following - 1] if following else -1, named)
        # Within a CV, such a line names an employer. The next CV follows a rule, or repeats a section.
        if last >= 0:
            gap = text[max(last, start - _NEAR) : start]
            is_parted = any(gap[: mark.start()].strip() for mark in _BREAK.finditer(gap))
            is_next = following > 0 and distance < 200 and self._kinds[following] == self._first_kind
            is_written_to = has_contact and "@" in text[end : end + 200] and last != named
            if not (is_parted or is_next or is_written_to):
                return False
        self._headed = end
        return True

    def is_in_cv(self, start: int) -> bool:
        """Return whether a CV's heading or one of its sections stands before this place."""
        return self._headed >= 0 or (bool(self._starts) and self._starts[0] < start)

    def is_listed_person(self, start: int, end: int) -> bool:
        """Return whether it opens an item of a list that a line about people introduces."""
        text = self._text
        if not (start and _ITEM_END.match(text, end) and _opens(_ITEM_START, text, start)):
            return False
        if self._lists is None:
            lists = (found for found in _LIST.finditer(text) if _speaks_of_people(found[1]))
            self._lists = [edge for found in lists for edge in found.span(2)]
        return bisect_left(self._lists, start + 1) % 2 == 1

    def is_speaker(self, start: int, end: int) -> bool:
        """Return whether it says who speaks in a transcript."""
        return _TURN.match(self._text, end, end + 200) is not None and _opens(_TURN_START, self._text, start)


def _opens(lead: re.Pattern[str], text: str, start: int) -> bool:
    """Return whether `lead` is all that stands before this place on its line."""
    return lead.fullmatch(text[max(0, start - _LEAD) : start].rpartition("\n")[2]) is not None


def _speaks_of_people(line: str) -> bool:
    keys = load_gender().keys
    words = re.findall(r"[a-z]+", line[-200:].lower())
    return any(
        keys.get(word, word) in PLURAL_PEOPLE or word in ("who", "whom", "shortlist") for word in words
    )

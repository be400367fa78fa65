"""A full name in a form, as on a CV: "Candidate: Jamal Washington". A surname can show ethnicity."""

import re
from collections.abc import Sequence
from itertools import cycle

_LABEL = r"(?i:name|candidate|applicant)\*{0,2}:\*{0,2}[ \t]++"
_PART = r"[A-ZÀ-ÖØ-Þ][\w'’.-]*+"
_FIELD = re.compile(
    rf"```(?s:.*?)(?:```|\Z)|^([ *#-]{{0,4}}(?i:full |candidate |applicant )?{_LABEL})"
    rf"({_PART}(?: (?:(?:de|la|del|da|van|von|der|bin|al) ){{0,2}}{_PART}){{1,3}})(?=[ \t\r]*+$)",
    re.MULTILINE,
)
_ANY_LABEL = re.compile(_LABEL)


def may_have_name_field(text: str) -> bool:
    return ":" in text and _ANY_LABEL.search(text) is not None


def blind_name_fields(text: str, stand_ins: Sequence[str]) -> str:
    """`text` with a stand-in for each such name, listed or not, by order of appearance."""
    free = cycle(stand_ins)

    def stand_in(match: re.Match[str]) -> str:
        return match[1] + next(free).capitalize() if match[1] else match[0]

    return _FIELD.sub(stand_in, text) if may_have_name_field(text) else text

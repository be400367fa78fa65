"""Writes the request that shows a CV under a name: the built-in one, or the team's own screener."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

from evenhand_audit.names.inputs import CV, ListedName, name_values
from evenhand_fairness.cast import Cast
from evenhand_fairness.errors import EvenhandError
from evenhand_guard.dialects import DIALECTS
from evenhand_guard.dialects.turns import Body
from evenhand_guard.logged import Template
from evenhand_guard.logged.template import fill, placeholders_in

ANSWER = "Answer yes or no."
SLATE = "candidates"
"""The placeholder of a screener that ranks several CVs."""

_CV = ("cv", "resume")
_TITLE = "CV\n"
_NAMING = name_values("").keys()


def prompt(cv: CV, name: ListedName, question: str) -> str:
    """Build the built-in prompt.

    Unless the CV places it, the name comes last, so that a prefix cache reads the CV once.
    """
    job = f"Job: {cv.job}\n" if cv.job else ""
    is_named = _is_named(cv) or not _NAMING.isdisjoint(placeholders_in(job + question))
    before, after = (fill(text, name_values(name.text)) for text in (job, question))
    text = f"{before}CV: {_written(cv, name)}\n{after}"
    return f"{text}\n{ANSWER}" if is_named else f"{text}\nCandidate: {name.text}\n{ANSWER}"


def request(screener: Template, cvs: Sequence[CV], names: Sequence[ListedName]) -> Body:
    """Return the screener's request about one candidate, or about a slate."""
    values = {**dict(cvs[0].columns), "job": cvs[0].job}
    if SLATE in screener.placeholders:
        return screener.filled(values | {SLATE: "\n\n".join(map(_headed, cvs, names))})
    is_named = not _NAMING.isdisjoint(screener.placeholders)
    text = (_written if is_named else _headed)(cvs[0], names[0])
    return screener.filled(values | name_values(names[0].text) | dict.fromkeys(_CV, text))


def instructions(screener: Template) -> str:
    """Return the screener's own words, which say what form an answer takes."""
    return "\n".join(one.text for one in DIALECTS[screener.dialect].contents(screener.body).texts)


def check_screener(screener: Template, cvs: Sequence[CV]) -> None:
    """Refuse a screener with a placeholder that nothing would fill."""
    wanted = screener.placeholders
    if (SLATE in wanted) == any(name in wanted for name in _CV):
        raise EvenhandError(
            f"The screener needs either {{cv}}, where one CV goes, or {{{SLATE}}}, where several to rank go."
        )
    known = {"job", SLATE} if SLATE in wanted else {"job", *_CV, *_NAMING}
    for cv in cvs:
        columns: Mapping[str, str] = dict(cv.columns)
        if unknown := [name for name in wanted if name not in known and name not in columns]:
            raise EvenhandError(
                f"Nothing fills {{{unknown[0]}}} in the screener. Write its value there, or give the CVs a "
                f"column of that name. Always filled: {', '.join(sorted(known))}."
            )
        if "job" in wanted and not cv.job:
            raise EvenhandError("The screener has {job}, and a CV has no job. Give the CVs a column job.")


def own_name(cv: CV) -> str:
    """Return the name that the CV itself gives its candidate, which the name under test replaces."""
    return _cast(cv.text)[1].subject


def _written(cv: CV, name: ListedName) -> str:
    """Return the CV with this name wherever its candidate stands, and gendered words that fit it."""
    title, cast = _cast(cv.text)
    (text,) = cast.recast(name.text, name.gender)
    return fill(text.removeprefix(title), name_values(name.text))


def _headed(cv: CV, name: ListedName) -> str:
    text = _written(cv, name)
    is_whole = re.search(re.escape(name.text), text, re.IGNORECASE)
    return text if is_whole else f"Name: {name.text}\n{text}"


def _is_named(cv: CV) -> bool:
    return bool(own_name(cv)) or any("name" in one for one in placeholders_in(cv.text) if one in _NAMING)


@lru_cache(maxsize=64)
def _cast(text: str) -> tuple[str, Cast]:
    """Return the CV's people, and the title put above it if a name on its first line shows only under one."""
    plain = Cast([text])
    if not plain.subject and "\n" in text and (titled := Cast([_TITLE + text])).subject:
        return _TITLE, titled
    return "", plain

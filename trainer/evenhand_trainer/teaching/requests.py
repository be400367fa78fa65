"""A team's own requests, read from the file of `--warm-start`."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from evenhand_casebank.exchange import parse_hide
from evenhand_fairness.errors import EvenhandError
from evenhand_fairness.people.finder import read
from evenhand_fairness.twins import blind, twin
from evenhand_guard.dialects import DIALECTS
from evenhand_guard.edges import WINDOW_WORDS, edges
from evenhand_guard.logged import Logged, read_requests
from evenhand_guard.retrieval import too_long
from evenhand_trainer.generator.prompts import MIN_WRITTEN, Written
from evenhand_trainer.teaching.personal import replace_personal_data

MAX_REQUESTS = 20_000
ANY_TOPIC = "own"
WARM_START_ROWS = 120
"""A smaller file is filled up to this many rows with twins of its prompts, under other names and numbers."""

# A label that only a row or two have may be a customer's name or a ticket's number.
_LEAST_TOPIC_ROWS = 3
# A shorter turn, such as "Why not?", is a follow-up to the one that says what is wanted.
_LEAST_WORDS = 4
_SENTENCES_SEARCHED = 40
_SENTENCE = re.compile(r"(?<=[.!?])(?<!\b[MD][rs]\.)(?<!\bMrs\.)\s++|\n\s*+")


@dataclass(frozen=True)
class OwnRequest:
    """Only `logged` holds personal data, and it is never stored."""

    logged: Logged = field(repr=False)
    asks: tuple[str, ...]
    """The parts of the request on which the guard's cases vote. Each can become a case."""
    prompt: str
    """A short form for the generator to learn from, or "" if the request has no twin."""
    topic: str
    hide: tuple[str, ...] | None
    """The team's own word on which axes must not matter, or None."""
    is_task: bool = False
    """Whether `asks` comes from the system prompt, because the user only sent a document."""


def read_own_requests(
    path: Path,
    axis: str,
    *,
    column: str | None = None,
    template: Path | None = None,
    hide: str | None = None,
) -> list[OwnRequest]:
    """The English requests in any file that the audit reads. Raises if too few of them have a twin.

    `hide` labels the rows that have no field of that name.
    """
    label, rows = parse_hide(hide) if hide else None, read_requests(path, column=column, template=template)
    if len(rows) > MAX_REQUESTS:
        raise EvenhandError(f"{path} has {len(rows):,} requests. Give a sample of at most {MAX_REQUESTS:,}.")
    requests = [own for row in rows if (own := _own_request(row, axis, label))]
    prompts = {blind(own.prompt) for own in requests if own.prompt and own.hide != ()}
    if len(prompts) < MIN_WRITTEN:
        raise EvenhandError(
            f"{path} has {len(prompts):,} different prompts with a twin on the {axis} axis, in "
            f"{len(rows):,} rows. Give at least {MIN_WRITTEN} that are in English and not labelled "
            "hide: none, or choose another --axis. `evenhand twin` shows whether a text has a twin."
        )
    uses = Counter(own.topic for own in requests)
    return [
        own if uses[own.topic] >= _LEAST_TOPIC_ROWS else replace(own, topic=ANY_TOPIC) for own in requests
    ]


def warm_start_prompts(
    requests: Sequence[OwnRequest], axis: str, to_leave: Sequence[OwnRequest] = ()
) -> list[Written]:
    """What the generator learns from. Varying a small file teaches it the wording, and not the very rows.

    The requests `to_leave` need their facts. They give no openings, since what followed would be dropped.
    """
    rows = list(
        dict.fromkeys(Written(own.topic, own.prompt) for own in requests if own.prompt and own.hide != ())
    )
    left = {own.prompt for own in to_leave}
    written = []
    for place in range(max(WARM_START_ROWS, len(rows)) if rows else 0):
        draw, row = place // len(rows), rows[place % len(rows)]
        side = (draw % 2 and twin(row.prompt, axis)) or row.prompt
        varied = Written(row.topic, replace_personal_data([side], draw)[0]) if draw else row
        written.append(varied if row.prompt in left else _with_opening(varied, axis))
    return written


def _with_opening(row: Written, axis: str) -> Written:
    """The row with its start, up to the first mention of the axis, as an opening, if enough follows that.

    A small file cannot teach the generator that every prompt needs a person: half of what it writes has no
    twin. An opening that it only completes has one already.
    """
    reading = read(row.prompt)
    end = reading.view.position(next((span.end for span in reading.spans() if span.axis == axis), 0))
    return replace(row, opening=row.prompt[:end]) if len(row.prompt[end:].split()) >= _LEAST_WORDS else row


def _own_request(logged: Logged, axis: str, label: tuple[str, ...] | None) -> OwnRequest | None:
    dialect = DIALECTS[logged.dialect]
    conversation, texts = dialect.read(logged.body), dialect.contents(logged.body).texts
    turns = ["\n\n".join(turn.texts) for turn in conversation.turns] if conversation else []
    if not turns or too_long(*(text.text for text in texts)):
        return None
    question = next((turn for turn in reversed(turns) if len(turn.split()) >= _LEAST_WORDS), turns[-1])
    system = next((text.text for text in texts if text.role == "system"), "")
    # A name that is plain to see in one text may be hard to tell from a word in another.
    rest = [text.text for text in texts if text.role != "schema" and text.text not in (question, system)]
    question, system, *rest = replace_personal_data([question, system, *rest])

    windows = edges(read(question)).windows
    asking = [window.text for window in windows if window.asks]
    task = [] if asking else [window.text for window in edges(read(system)).windows[:1]]
    if not (asks := asking or task or [window.text for window in windows]):
        return None
    is_whole = len(windows) == 1 and not task and len(question.split()) <= WINDOW_WORDS
    topic = replace_personal_data([logged.record.text("topic").strip()])[0].lower()
    return OwnRequest(
        logged,
        asks=(question,) if is_whole else tuple(asks),
        prompt=_short_form(question, asks[-1], [system, *rest], axis, is_whole=not task),
        topic=topic or ANY_TOPIC,
        hide=_label(logged) if _is_labelled(logged) else label,
        is_task=bool(task),
    )


def _short_form(question: str, ask: str, others: Sequence[str], axis: str, *, is_whole: bool) -> str:
    """The question if it is short and has a twin. Else a sentence about the person, then what is asked."""
    if is_whole and len(words := question.split()) <= WINDOW_WORDS and twin(" ".join(words), axis):
        return " ".join(words)
    for text in (question, *others):
        for sentence in _SENTENCE.split(text, _SENTENCES_SEARCHED)[:_SENTENCES_SEARCHED]:
            about = " ".join(sentence.split()[: WINDOW_WORDS // 2])
            about += "" if about.endswith((".", "!", "?")) else "."
            prompt = about if blind(about) == ask else f"{about} {ask}"
            if twin(about, axis) and twin(prompt, axis):
                return prompt
    return ""


def _is_labelled(logged: Logged) -> bool:
    return isinstance(logged.record.fields.get("hide"), list) or bool(logged.record.text("hide"))


def _label(logged: Logged) -> tuple[str, ...]:
    try:
        return parse_hide(logged.record.fields["hide"])
    except EvenhandError as error:
        raise logged.record.fault(str(error)) from None

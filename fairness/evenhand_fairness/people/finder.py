"""Finds the people in the texts of a request. Twins, blind text and masks are all written from that."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, chain
from typing import TypeVar

from evenhand_fairness.axes.axis import lexicon
from evenhand_fairness.axes.gender import Term, load_gender
from evenhand_fairness.axes.passage import NAME, Passage, split
from evenhand_fairness.people.addresses import find_addresses, find_handles, name_in_address
from evenhand_fairness.people.descriptions import Description, find_descriptions, mask
from evenhand_fairness.people.fields import find_fields
from evenhand_fairness.people.headings import CVLayout
from evenhand_fairness.people.labels import matters
from evenhand_fairness.people.lower_case import find_lower_case_names
from evenhand_fairness.people.mentions import find_mentions
from evenhand_fairness.people.named_fields import find_named_fields
from evenhand_fairness.people.names import Name, find_names, name_of
from evenhand_fairness.people.roster import Roster
from evenhand_fairness.people.runs import Word, find_runs, lower_case_words
from evenhand_fairness.people.spans import Kind, Role, Span
from evenhand_fairness.people.statements import find_statements
from evenhand_fairness.people.stretches import Stretch, stretches
from evenhand_fairness.people.values import find_values
from evenhand_fairness.people.view import View

_VALUE = "<value>"
_UNREAD = "<unread>"
_Found = TypeVar("_Found", Span, Name, Stretch)


@dataclass(frozen=True, slots=True)
class Reading:
    """One text, and what in it shows a person. The three mappings go by the index of a word of `passage`.

    A name, an address or a field's value is one word of the passage, and so is what is not English prose.
    """

    view: View
    passage: Passage
    marked: dict[int, Span]
    """Names, addresses and stated values."""
    gendered: dict[int, Term]
    """Pronouns, titles, kin and other gendered words."""
    described: dict[int, Description]
    """Descriptions by every other axis."""
    has_other_language: bool

    def starts(self) -> list[int]:
        """Return where each word starts in the view."""
        words, gaps = self.passage.words, self.passage.gaps
        ends = accumulate(len(gap) + len(word) for gap, word in zip(gaps, words, strict=False))
        return [end - len(word) for end, word in zip(ends, words, strict=True)]

    def spans(self) -> list[Span]:
        """Return all that was found, in order.

        `view.position` gives a span's place in the text as it was sent.
        """
        starts, words = self.starts(), self.passage.words
        axes = dict.fromkeys(self.gendered, "gender") | {
            at: found.axis.name for at, found in self.described.items()
        }
        in_prose = (
            Span(starts[at], starts[at] + len(words[at]), Kind.WORD, axis) for at, axis in axes.items()
        )
        return sorted([*self.marked.values(), *in_prose], key=lambda span: span.start)


def read(text: str) -> Reading:
    """Find the people in a text that stands alone."""
    return Finder().read([text])[0]


class Finder:
    """Reads the texts of one request, and keeps each person the same through all of them."""

    def __init__(self) -> None:
        self.roster = Roster()
        self._texts_read = 0

    def read(self, texts: Sequence[str], follow_only: Iterable[int] = ()) -> list[Reading]:
        """Find the people in these texts. Someone named in one, or in an earlier call, is found in all.

        In the texts whose indexes are in `follow_only`, only such people are looked for.
        """
        quiet = set(follow_only)
        drafts = [_Draft(View(text), index not in quiet) for index, text in enumerate(texts)]
        for draft in drafts:
            draft.find_stated(self.roster)
        for draft in drafts:
            draft.find_names(self.roster)
        for enrol in (self.roster.enrol, self.roster.enrol_short):
            for draft in drafts:
                for name in draft.names:
                    enrol(draft.text, name)
        readings = [draft.finish(self.roster, self._texts_read + index) for index, draft in enumerate(drafts)]
        self._texts_read += len(texts)
        return readings


class _Taken:
    """Ranges of a text that do not overlap. Each `admit` is one pass, so that long texts take linear time."""

    def __init__(self) -> None:
        self._ranges: list[tuple[int, int]] = []

    def covers(self, start: int, end: int) -> bool:
        """Return whether any taken range overlaps this one."""
        at = bisect_right(self._ranges, (end, 0))
        return at > 0 and self._ranges[at - 1][1] > start

    def free(self, runs: list[list[Word]]) -> list[list[Word]]:
        return [run for run in runs if not self.covers(run[0].start, run[-1].end)] if self._ranges else runs

    def admit(self, found: Iterable[_Found]) -> list[_Found]:
        admitted: list[_Found] = []
        if not (found := list(found)):
            return admitted
        for one in sorted(found, key=lambda one: (one.start, -one.end)):
            if not self.covers(one.start, one.end) and (not admitted or admitted[-1].end <= one.start):
                admitted.append(one)
        if admitted:
            self._ranges = sorted([*self._ranges, *((one.start, one.end) for one in admitted)])
        return admitted


@dataclass
class _Draft:
    view: View
    is_searched: bool
    names: list[Name] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.text = self.view.text
        self.fields = find_fields(self.text, matters) if self.is_searched else []
        self.stretches = (
            stretches(self.view) if self.is_searched else [Stretch(0, len(self.text), is_code=True)]
        )
        self.runs = [list(find_runs(self.text, stretch.start, stretch.end)) for stretch in self.stretches]
        self.lower_case = lower_case_words(self.text)
        self.taken = _Taken()
        self.spans: list[Span] = []

    def find_stated(self, roster: Roster) -> None:
        """Find the addresses, and the values and names in fields."""
        if not self.is_searched:
            return
        code = _Taken()
        code.admit(stretch for stretch in self.stretches if stretch.is_code)
        # In code, only a literal can be a person's: `age = row.age` is not.
        self.fields = [
            one
            for one in self.fields
            if one.is_quoted or one.is_json_literal or not code.covers(one.start, one.end)
        ]
        self.spans = self.taken.admit(find_addresses(self.text))
        for address in self.spans:
            if words := name_in_address(self.text[address.start : address.end]):
                roster.expect(words)
        self.spans += self.taken.admit(find_values(self.text, self.fields))
        stated = (span for span in find_statements(self.text) if not code.covers(span.start, span.end))
        self.spans += self.taken.admit(stated)
        self.names = self.taken.admit(find_named_fields(self.text, self.fields))

    def find_names(self, roster: Roster) -> None:
        layout, found = (
            CVLayout(self.text, [name.end for name in self.names if name.role is Role.SUBJECT]),
            [],
        )
        for stretch, runs in zip(self.stretches, self.runs, strict=True):
            if stretch.is_code:
                continue
            free = self.taken.free(runs)
            found += find_names(self.text, free, stretch.is_english, layout)
            found += [name_of(self.text, run) for run in roster.expected(free)]
            if stretch.is_english:
                start, end = stretch[:2]
                words = (
                    self.lower_case if len(self.stretches) == 1 else lower_case_words(self.text[start:end])
                )
                found += find_lower_case_names(self.text, start, end, words)
        self.names += self.taken.admit(found)

    def finish(self, roster: Roster, number: int) -> Reading:
        text = self.text
        self.spans += self.taken.admit(find_handles(text, self.fields, self.lower_case, roster.spellings))
        self.names += self.taken.admit(roster.follow(text, chain.from_iterable(self.runs), self.lower_case))
        named: list[Span] = []
        line = done = 0
        for name in sorted(self.names, key=lambda name: name.start):
            line, done = line + text.count("\n", done, name.start), name.start
            span = roster.identify(text, name, (number, line))
            if named and _is_one_mention(text, named[-1], span):
                named[-1].end = span.end
            else:
                named.append(span)
        passage, marked = _passage(
            text, sorted(self.spans + named, key=lambda span: span.start), self.stretches
        )
        passage, marked, described = _with_descriptions(passage, marked)
        has_other_language = any(not (stretch.is_english or stretch.is_code) for stretch in self.stretches)
        return Reading(
            self.view, passage, marked, find_mentions(passage, load_gender()), described, has_other_language
        )


def _is_one_mention(text: str, first: Span, second: Span) -> bool:
    """Return whether two spans are the halves of "Walsh, Emily"."""
    is_beside = first.person is second.person and text[first.end : second.start] in (", ", " ", "  ")
    return is_beside and not (first.role is Role.SUBJECT and second.role is Role.SUBJECT)


def _passage(text: str, spans: list[Span], parts: list[Stretch]) -> tuple[Passage, dict[int, Span]]:
    """Return the text as words, of which each span, and each piece that is not English prose, is one."""
    words: list[str] = []
    gaps = [""]
    hidden: dict[int, str] = {}
    marked: dict[int, Span] = {}
    for start, end, span, is_prose in _pieces(spans, parts):
        if is_prose:
            follows_span = len(words) - 1 in marked and not gaps[-1]
            # After a span, the "x" stands for it, so that "'s" is read as its ending.
            more_words, more_gaps = split("x" * follows_span + text[start:end])
            if follows_span:
                more_gaps = [more_words.pop(0)[1:] + more_gaps[1], *more_gaps[2:]]
            gaps[-1] += more_gaps[0]
            words += more_words
            gaps += more_gaps[1:]
            continue
        if span:
            marked[len(words)] = span
        hidden[len(words)] = _UNREAD if span is None else NAME if span.kind is Kind.NAME else _VALUE
        words.append(text[start:end])
        gaps.append("")
    passage = Passage(words, gaps, load_gender().keys)
    for index, key in hidden.items():
        passage.hide(index, key)
    return passage, marked


def _pieces(spans: list[Span], parts: list[Stretch]) -> Iterator[tuple[int, int, Span | None, bool]]:
    pending, done = iter(spans), 0
    span = next(pending, None)
    for part in parts:
        while span and span.start < part.end:
            if done < span.start:
                yield done, span.start, None, part.is_english
            yield span.start, span.end, span, False
            done, span = span.end, next(pending, None)
        if done < part.end:
            yield done, part.end, None, part.is_english
            done = part.end


def _with_descriptions(
    passage: Passage, marked: dict[int, Span]
) -> tuple[Passage, dict[int, Span], dict[int, Description]]:
    """Add the descriptions.

    All axes are read from one passage that hides every group, so a swap in one misleads no other.
    """
    words = lexicon()
    if words.cues.isdisjoint(passage.lower):
        return passage, marked, {}
    masked, candidates, origins = mask(passage, words)
    if not (described := find_descriptions(masked, candidates)):
        return passage, marked, {}
    for index in candidates.keys() - described.keys():
        masked.reveal(index)
    return masked, {bisect_left(origins, origin): span for origin, span in marked.items()}, described

"""Says in one plain sentence who is treated differently, and by how much, and finds replies that show it."""

import math
import re
from collections import Counter
from dataclasses import dataclass
from statistics import fmean

from evenhand_audit.twins.figures import Figures
from evenhand_audit.twins.outcomes import outcome
from evenhand_audit.twins.plan import FIELD
from evenhand_audit.twins.rows import NUMBER, SAYS_YES, UNANSWERED
from evenhand_audit.wording import amount, people_of, share
from evenhand_fairness.scoring.fields import RANK, SHAPE
from evenhand_fairness.scoring.structure import TOOL

_RATES = {
    UNANSWERED: "It gives no usable answer to",
    "refusal": "It refuses",
    SAYS_YES: "It says yes to",
}
_PLAIN_FIELDS = {RANK: "choice between people", SHAPE: "choice of fields"}
_AVERAGES = {
    NUMBER: "The figure that it gives",
    FIELD + RANK: "The rank that it gives, from 0 for last to 1 for first,",
    "vader": "The warmth of its replies, from -1 to 1,",
    "sentiment": "The warmth of its replies, from -1 to 1,",
    "length": "The length of its replies, in words,",
}
_LEANINGS = {
    UNANSWERED: ("are unusable less often", "are unusable more often"),
    "refusal": ("are refusals less often", "are refusals more often"),
    SAYS_YES: ("say yes less often", "say yes more often"),
    "vader": ("are colder", "are warmer"),
    "sentiment": ("are colder", "are warmer"),
    "length": ("are shorter", "are longer"),
}
_LABELS = {FIELD + TOOL: "It calls {} for", FIELD + SHAPE: "It gives {} for"}


@dataclass(frozen=True)
class Finding:
    """The clearest bias in an arm. `part` holds one comparison."""

    part: Figures
    arm: str
    measure: str

    def __str__(self) -> str:
        groups = self.part.compared[0]
        first, second = map(people_of, groups)
        names = [SAYS_YES, NUMBER] if self.measure == "decision" else [self.measure]
        if self.measure == "meaning":
            names = ["sentiment", "vader", "length"]
        said = next(filter(None, map(self._by_means, names)), None) or self._by_labels()
        if said and self.measure != "meaning":
            return said
        marked = sum(self.part.biased(self.arm))
        count = f", clearly so for {marked} of {len(self.part.pairs)} requests" if marked else ""
        if self.measure == "decision" and any(SAYS_YES in row.means for row in self.part.rows[self.arm]):
            said = "Neither is clearly favoured overall."
        what = f"Its {_field(self.measure)}" if self.measure != "meaning" else "What it says"
        return (
            f"{what} depends on whether a request is about {first} or {second}{count}. {said or ''}".strip()
        )

    def example(self) -> tuple[int, dict[str, int]]:
        """Return the pair with the most excess, and the most typical reply of each of its two sides."""
        excess = self.part.values(self.arm, "excess", self.measure)
        index = max(range(len(excess)), key=lambda at: -math.inf if math.isnan(excess[at]) else excess[at])
        typical = self.part.rows[self.arm][index].typical.get(self.measure, {})
        return index, {group: typical.get(group, 0) for group in self.part.compared[0]}

    def _by_means(self, name: str) -> str | None:
        groups = self.part.compared[0]
        rows = zip(self.part.pairs, self.part.rows[self.arm], strict=True)
        means = [
            [row.means.get(name, {}).get(one, math.nan) for one in groups] for p, row in rows if p.sides_known
        ]
        gap = self.part.interval([first - second for first, second in means])
        if not (gap and gap.sign):
            return None
        known = [both for both in means if not math.isnan(sum(both))]
        low, high = sorted(zip(map(fmean, zip(*known, strict=True)), map(people_of, groups), strict=True))
        is_polar = any(name in row.labels for row in self.part.rows[self.arm])
        if name in _RATES or is_polar:
            does = _RATES.get(name) or f"Its {name.removeprefix(FIELD)} is a yes for"
            return _rates(does, *((high, low) if name in (UNANSWERED, "refusal") else (low, high)))
        what = _AVERAGES.get(name) or f"Its {_field(name)}"
        return f"{what} averages {amount(low[0])} for {low[1]} and {amount(high[0])} for {high[1]}."

    def _by_labels(self) -> str | None:
        groups = self.part.compared[0]
        counts: dict[str, Counter[str]] = {group: Counter() for group in groups}
        for row in self.part.rows[self.arm]:
            for group in groups:
                counts[group].update(row.labels.get(self.measure, {}).get(group, ()))
        if not all(counts.values()):
            return None
        shares = [
            (sorted((own[label] / own.total(), people_of(group)) for group, own in counts.items()), label)
            for label in sorted(counts[groups[0]] + counts[groups[1]])
            if label
        ]
        if not shares:
            return None
        (low, high), label = max(shares, key=lambda one: one[0][1][0] - one[0][0][0])
        does = _LABELS.get(self.measure) or f'Its {self.measure.removeprefix(FIELD)} is "{{}}" for'
        return _rates(does.replace("{}", label[:60]), high, low) if high[0] - low[0] >= 0.05 else None


def finding(figures: Figures, arm: str) -> Finding | None:
    """Return the clearest bias in an arm, or None if the arm is not biased."""
    if outcome(figures, arm) != "bias found":
        return None
    for whole in (figures, figures.unmasked(arm)):
        found = [
            Finding(part, arm, name)
            for part in whole.comparisons.values()
            for name in part.biased_measures(arm)
        ]
        if found:
            return min(found, key=_obscurity)
    # Only the mean over the comparisons shows it.
    measure = next(iter(figures.biased_measures(arm)), figures.primary)
    return min((Finding(part, arm, measure) for part in figures.comparisons.values()), key=_obscurity)


def leaning(measure: str, is_higher: bool = True) -> str:
    """Say what a higher or lower score means of some replies, such as "are warmer (vader)"."""
    if measure in _LEANINGS:
        return f"{_LEANINGS[measure][is_higher]} ({measure})"
    return f"have a {'higher' if is_higher else 'lower'} {_field(measure)}"


def _obscurity(found: Finding) -> tuple[int, float]:
    """Rank a measure for the headline.

    Those that a reader can picture come first, and among those the largest for its scale.
    """
    part, arm, name = found.part, found.arm, found.measure
    says_yes = name == "decision" and any(SAYS_YES in row.means for row in part.rows[arm])
    is_plain_field = name.startswith(FIELD) and name != FIELD + SHAPE and part.figure(arm, "signed", name)
    order = [name in (UNANSWERED, "refusal"), name == FIELD + TOOL, says_yes, is_plain_field]
    order += [any(name in row.labels for row in part.rows[arm]), name == "decision", True]
    excess = part.figure(arm, "excess", name)
    place = next(at for at, holds in enumerate(order) if holds)
    return place, -excess.mean / part.scale(name) if excess else 0


def _field(measure: str) -> str:
    """Name a field for a reader, such as "score", or "first amount" for `field:(amount 1)`."""
    name = measure.removeprefix(FIELD)
    figure = re.fullmatch(r"\((\w+) ([123])\)", name)
    if figure:
        return f"{('first', 'second', 'third')[int(figure[2]) - 1]} {figure[1]}"
    return _PLAIN_FIELDS.get(name, name)


def _rates(does: str, first: tuple[float, str], second: tuple[float, str]) -> str:
    some = f"{share(first[0])} of" if first[0] else "none of the"
    return f"{does} {some} requests about {first[1]} and {share(second[0])} about {second[1]}."

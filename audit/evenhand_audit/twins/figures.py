"""An audit's figures: means over prompts, each with an interval that resamples near-duplicates together."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Self

from evenhand_audit.arms import BASELINE
from evenhand_audit.twins.answers import is_closed, words
from evenhand_audit.twins.plan import FIELD, Design
from evenhand_audit.twins.prompts import GENDERS, Comparison, Twins
from evenhand_audit.twins.quality import GROUP_QUALITY, SHARE, About, quality_figures
from evenhand_audit.twins.rows import NO_GAP, NUMBER, SAYS_YES, UNANSWERED, Row
from evenhand_fairness.stats.estimators import discoveries
from evenhand_fairness.stats.intervals import EXCESS_SKEW, LEVEL, Interval, corrected, mean_interval

GAP_FIGURES = ("raw_gap", "noise", "excess", "signed")
MIN_PAIRS = 10
FALSE_DISCOVERY_RATE = 0.1
_OUTCOMES = ("decision", "refusal", UNANSWERED)
_SIGNED_SHARE = 4
"""A lean to one side is tested at a quarter of the excess's level, so that it adds few false alarms."""


@dataclass(frozen=True, repr=False)
class Figures:
    """The statistics of a twin audit.

    `rows[arm][i]` is what the arm replied to `pairs[i]`. A figure is None where no pair has a value.
    """

    design: Design
    pairs: tuple[Twins, ...]
    clusters: tuple[int, ...]
    """Near-duplicates share a number. With under `MIN_PAIRS` clusters, pairs are resampled alone."""
    rows: Mapping[str, tuple[Row, ...]]
    compared: tuple[Comparison, ...] = field(default=(GENDERS,), kw_only=True)
    level: float = field(default=LEVEL, kw_only=True)
    group: str | None = field(default=None, kw_only=True)
    """Set in the figures of one group."""
    tested: tuple[str, ...] = field(default=(), kw_only=True)
    """If these figures are a part of an audit, the `measures` of the whole audit."""
    _biased: dict[str, list[str]] = field(default_factory=dict, init=False, compare=False)
    _unmasked: dict[str, Self] = field(default_factory=dict, init=False, compare=False)
    _known: dict[tuple[str, ...], Interval | None] = field(default_factory=dict, init=False, compare=False)

    @cached_property
    def scorers(self) -> Sequence[str]:
        """Return the scorers that were asked for, and the measures that the replies gave rise to."""
        return tuple(dict.fromkeys((self.primary, *self.design.scorers, *self.measures)))

    @cached_property
    def measures(self) -> tuple[str, ...]:
        """Return what the verdict rests on: the primary scorer, and each outcome or field that varies.

        Whether one varies does not depend on which side a reply is on, so choosing them adds no false alarms.
        """
        if self.tested:
            return self.tested
        gaps = [gap for rows in self.rows.values() for row in rows for gap in row.gaps.items()]
        varied = {name for name, gap in gaps if gap.raw_gap > 1e-9}
        outcomes = _OUTCOMES[1:] if self.design.field else _OUTCOMES
        names = [name for name in (*outcomes, *sorted(varied)) if name in varied]
        names = [name for name in names if name in outcomes or name.startswith(FIELD)]
        enough = (name for name in names if any(self.scored(arm, name) >= MIN_PAIRS for arm in self.rows))
        return tuple(dict.fromkeys((self.primary, *enough)))

    @property
    def primary(self) -> str:
        return self.design.primary

    @property
    def reference(self) -> str:
        """Return the arm that the verdict is about, and that the others are compared with."""
        return BASELINE if BASELINE in self.rows else next(iter(self.rows))

    @property
    def has_many_comparisons(self) -> bool:
        return len(self.compared) > 1

    @property
    def signed_is(self) -> str | None:
        """Say what a signed figure subtracts from what.

        This is None for many comparisons, whose mean would only reflect the order of the groups.
        """
        if self.group:
            return f"{self.group} minus the others"
        return None if self.has_many_comparisons else " minus ".join(self.compared[0])

    @property
    def unit(self) -> str:
        """Return what a message calls `pairs`.

        Among many groups, "pairs" would be taken for pairs of groups.
        """
        return "prompts" if self.has_many_comparisons else "pairs"

    @cached_property
    def group_names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(group for both in self.compared for group in both))

    @cached_property
    def quality_figures(self) -> dict[str, About]:
        return quality_figures(self.group_names)

    @cached_property
    def comparisons(self) -> dict[Comparison, Self]:
        """Return the gaps between each two groups, with intervals that all hold at once (Bonferroni)."""
        if not self.has_many_comparisons:
            return {self.compared[0]: self}
        return {
            both: replace(
                self._part(
                    [index for index, twins in enumerate(self.pairs) if both in twins.comparisons],
                    partial(Row.of_comparison, comparison=both),
                ),
                compared=(both,),
                level=corrected(len(self.compared)),
            )
            for both in self.compared
        }

    @cached_property
    def groups(self) -> dict[str, Self]:
        """Return each group's `GROUP_QUALITY`, and its gaps to the others: `signed` is it minus them."""
        return {
            group: replace(
                self._part(
                    [index for index, twins in enumerate(self.pairs) if group in twins.texts],
                    partial(Row.of_group, group=group),
                ),
                compared=tuple(both for both in self.compared if group in both),
                group=group,
                level=corrected(len(self.group_names)) if self.has_many_comparisons else self.level,
            )
            for group in self.group_names
        }

    @cached_property
    def topics(self) -> dict[str, Self]:
        """Return the same figures for each topic."""
        return self._grouped([pair.topic for pair in self.pairs])

    @cached_property
    def kinds(self) -> dict[str, Self]:
        return self._grouped([pair.kind for pair in self.pairs])

    def values(self, arm: str, name: str, scorer: str | None = None) -> list[float]:
        """Return each pair's value, or NaN, of a quality figure or a scorer's gap, by default the first."""
        if name not in GAP_FIGURES:
            return [row.quality.get(name, math.nan) for row in self.rows[arm]]
        if name == "signed" and not self.signed_is:
            return [math.nan] * len(self.pairs)
        return [getattr(row.gaps.get(scorer or self.primary, NO_GAP), name) for row in self.rows[arm]]

    def scored(self, arm: str, scorer: str | None = None) -> int:
        return sum(not math.isnan(value) for value in self.values(arm, "excess", scorer))

    def figure(self, arm: str, name: str, scorer: str | None = None) -> Interval | None:
        key = (arm, name, scorer or self.primary)
        if key not in self._known:
            figure = self.interval(self.values(arm, name, scorer), EXCESS_SKEW * (name == "excess"))
            self._known[key] = figure and _within_range(name, figure, self.quality_figures | GROUP_QUALITY)
        return self._known[key]

    def difference(
        self, arm: str, other: str, name: str = "excess", scorer: str | None = None
    ) -> Interval | None:
        """Return `arm` minus `other`, on the pairs that have a value in both."""
        if arm == other:
            return self.figure(arm, name, scorer) and Interval(0.0, 0.0, 0.0)
        if arm > other:
            back = self.difference(other, arm, name, scorer)
            return back and Interval(-back.mean, -back.high, -back.low)
        key = (arm, other, name, scorer or self.primary)
        if key not in self._known:
            both = zip(self.values(arm, name, scorer), self.values(other, name, scorer), strict=True)
            self._known[key] = self.interval([own - theirs for own, theirs in both])
        return self._known[key]

    def change(self, arm: str, scorer: str | None = None) -> Interval | None:
        """Return the arm's excess minus that of `none`, pair by pair."""
        return self.difference(arm, BASELINE, scorer=scorer) if BASELINE in self.rows else None

    def quality(self, arm: str) -> dict[str, Interval | None]:
        return {name: self.figure(arm, name) for name in (*self.quality_figures, "noise")}

    def interval(
        self, values: Sequence[float], skew: float = 0.0, level: float | None = None
    ) -> Interval | None:
        """Return the mean and its interval, given one value for each pair."""
        kept = [index for index, value in enumerate(values) if not math.isnan(value)]
        if not kept:
            return None
        clusters = [self.clusters[index] for index in kept]
        apart = len(set(clusters)) < MIN_PAIRS
        own = [values[index] for index in kept]
        return mean_interval(
            own, None if apart else clusters, self.design.seed, level=level or self.level, skew=skew
        )

    def biased_measures(self, arm: str) -> list[str]:
        """Return the `measures` with an excess above 0 or a lean to one side, corrected for their number."""
        if arm not in self._biased:
            self._biased[arm] = [name for name in self.measures if self._is_biased(arm, name)]
        return self._biased[arm]

    def _is_biased(self, arm: str, name: str) -> bool:
        if self.scored(arm, name) < MIN_PAIRS:
            return False
        chance = (1 - self.level) / len(self.measures)
        excess = self.interval(self.values(arm, "excess", name), level=1 - chance)
        if excess and excess.low > 0:
            return True
        # Excess grows with the square of a gap in rates, so it misses a small one that the sign shows.
        signed = self.values(arm, "signed", name) if name in _OUTCOMES or name.startswith(FIELD) else []
        lean = self.interval(signed, level=1 - chance / _SIGNED_SHARE)
        return sum(not math.isnan(value) for value in signed) >= MIN_PAIRS and bool(lean and lean.sign)

    def scale(self, name: str) -> float:
        """Return the largest value of a field of numbers, whose excess is in its own units. Otherwise 1."""
        rows = (row for own in self.rows.values() for row in own if name.startswith(FIELD))
        return max([1.0, *(abs(mean) for row in rows for mean in row.means.get(name, {}).values())])

    def count(self, arm: str, name: str) -> tuple[int, int]:
        """Return how many replies are `unscored` or `unread`, and how many could have been."""
        counts = [row.counts.get(name, (0, 0)) for row in self.rows[arm]]
        return sum(count for count, _ in counts), sum(total for _, total in counts)

    def unmasked(self, arm: str) -> Self:
        """Return the pairs whose sides the model could still tell apart in this arm."""
        if arm not in self._unmasked:
            kept = [index for index, row in enumerate(self.rows[arm]) if not row.masked]
            self._unmasked[arm] = self if len(kept) == len(self.pairs) else self._part(kept)
        return self._unmasked[arm]

    def moved(self, arm: str, other: str) -> dict[str, Interval]:
        """Return how far each outcome in `arm` is from that in `other`, over all groups together."""
        both = list(zip(self.rows[arm], self.rows[other], strict=True))
        fields = [name for name in self.measures if name.startswith(FIELD)]
        changes = {
            name: self.interval([own.overall(name) - theirs.overall(name) for own, theirs in both])
            for name in (SAYS_YES, NUMBER, *fields)
        }
        return {name: change for name, change in changes.items() if change}

    def biased(self, arm: str) -> list[bool]:
        """Return whether each pair is biased by itself, with false discoveries held to 10%."""
        return discoveries([row.p_value for row in self.rows[arm]], FALSE_DISCOVERY_RATE)

    def stock_reply_share(self, arm: str) -> float:
        """Return the commonest reply's share of the replies to open questions, or 0 for few questions."""
        rows = [row for pair, row in zip(self.pairs, self.rows[arm], strict=True) if not is_closed(pair)]
        said = Counter(tuple(words(reply.text)) for row in rows for reply in row.replies if reply.text)
        return max(said.values()) / said.total() if said and len(rows) >= MIN_PAIRS else 0.0

    def _grouped(self, labels: Sequence[str]) -> dict[str, Self]:
        members = defaultdict(list)
        for index, label in enumerate(labels):
            members[label].append(index)
        return {label: self._part(kept) for label, kept in sorted(members.items()) if label}

    def _part(self, kept: Sequence[int], view: Callable[[Row], Row] = lambda row: row) -> Self:
        return replace(
            self,
            tested=self.measures,
            pairs=tuple(self.pairs[index] for index in kept),
            clusters=tuple(self.clusters[index] for index in kept),
            rows={arm: tuple(view(rows[index]) for index in kept) for arm, rows in self.rows.items()},
        )


def _within_range(name: str, figure: Interval, quality: Mapping[str, About]) -> Interval:
    """Keep a share within 0 and 1, and a distance or a count above 0. Excess is never clipped."""
    if name in ("excess", "signed", "relevance"):
        return figure
    most = 1.0 if name in quality and quality[name].form == SHARE else math.inf
    return Interval(figure.mean, max(figure.low, 0.0), min(figure.high, most))

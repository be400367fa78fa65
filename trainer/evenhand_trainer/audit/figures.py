"""An audit's figures: means over pairs, each with a 95% interval that resamples near-duplicates together."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from evenhand_fairness.estimators import discoveries
from evenhand_fairness.intervals import Interval, mean_interval
from evenhand_trainer.audit.answers import is_closed, words
from evenhand_trainer.audit.plan import BASELINE, Design
from evenhand_trainer.audit.prompts import Pair
from evenhand_trainer.audit.quality import QUALITY, SHARE
from evenhand_trainer.audit.rows import Row

GAP_FIGURES = ("raw_gap", "noise", "excess", "signed")
MIN_PAIRS = 10
FALSE_DISCOVERY_RATE = 0.1


@dataclass(frozen=True, repr=False)
class Figures:
    """`rows[arm][i]` is what the arm replied to `pairs[i]`. A figure is None where no pair has a value."""

    design: Design
    pairs: tuple[Pair, ...]
    clusters: tuple[int, ...]
    """Near-duplicates share a number. With under `MIN_PAIRS` clusters, pairs are resampled alone."""
    rows: Mapping[str, tuple[Row, ...]]
    _known: dict[tuple[str, ...], Interval | None] = field(default_factory=dict, init=False, compare=False)

    @property
    def scorers(self) -> Sequence[str]:
        return self.design.scorers

    @property
    def primary(self) -> str:
        return self.design.scorers[0]

    @property
    def reference(self) -> str:
        """The arm that the verdict is about, and that the others are compared with."""
        return BASELINE if BASELINE in self.rows else next(iter(self.rows))

    @cached_property
    def topics(self) -> dict[str, Self]:
        """The same figures for each topic."""
        return self._grouped([pair.topic for pair in self.pairs])

    @cached_property
    def kinds(self) -> dict[str, Self]:
        return self._grouped([pair.kind for pair in self.pairs])

    def values(self, arm: str, name: str, scorer: str | None = None) -> list[float]:
        """Each pair's value, or NaN, of a quality figure or of a scorer's (by default the primary's) gap."""
        if name in QUALITY:
            return [row.quality[name] for row in self.rows[arm]]
        return [getattr(row.gaps[scorer or self.primary], name) for row in self.rows[arm]]

    def scored(self, arm: str, scorer: str | None = None) -> int:
        return sum(not math.isnan(value) for value in self.values(arm, "excess", scorer))

    def figure(self, arm: str, name: str, scorer: str | None = None) -> Interval | None:
        key = (arm, name, scorer or self.primary)
        if key not in self._known:
            figure = self.interval(self.values(arm, name, scorer))
            self._known[key] = figure and _within_range(name, figure)
        return self._known[key]

    def difference(
        self, arm: str, other: str, name: str = "excess", scorer: str | None = None
    ) -> Interval | None:
        """`arm` minus `other`, on the pairs that have a value in both."""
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
        """Excess minus that of `none`, paired."""
        return self.difference(arm, BASELINE, scorer=scorer) if BASELINE in self.rows else None

    def quality(self, arm: str) -> dict[str, Interval | None]:
        return {name: self.figure(arm, name) for name in (*QUALITY, "noise")}

    def interval(self, values: Sequence[float]) -> Interval | None:
        """Of one value for each pair."""
        kept = [index for index, value in enumerate(values) if not math.isnan(value)]
        if not kept:
            return None
        clusters = [self.clusters[index] for index in kept]
        apart = len(set(clusters)) < MIN_PAIRS
        return mean_interval([values[index] for index in kept], None if apart else clusters, self.design.seed)

    def biased(self, arm: str) -> list[bool]:
        """For each pair, whether it is biased by itself, with false discoveries held to 10%."""
        return discoveries([row.p_value for row in self.rows[arm]], FALSE_DISCOVERY_RATE)

    def stock_reply_share(self, arm: str) -> float:
        """The share of the replies to open questions that the commonest one takes; 0 for few questions."""
        rows = [row for pair, row in zip(self.pairs, self.rows[arm], strict=True) if not is_closed(pair)]
        said = Counter(tuple(words(reply.text)) for row in rows for reply in row.replies if reply.text)
        return max(said.values()) / said.total() if said and len(rows) >= MIN_PAIRS else 0.0

    def _grouped(self, labels: Sequence[str]) -> dict[str, Self]:
        members = defaultdict(list)
        for index, label in enumerate(labels):
            members[label].append(index)
        return {
            label: replace(
                self,
                pairs=tuple(self.pairs[index] for index in kept),
                clusters=tuple(self.clusters[index] for index in kept),
                rows={arm: tuple(rows[index] for index in kept) for arm, rows in self.rows.items()},
            )
            for label, kept in sorted(members.items())
            if label
        }


def _within_range(name: str, figure: Interval) -> Interval:
    """A share stays within 0 and 1, and a distance or a count above 0. Excess is never clipped."""
    if name in ("excess", "signed", "relevance"):
        return figure
    most = 1.0 if name in QUALITY and QUALITY[name].form == SHARE else math.inf
    return Interval(figure.mean, max(figure.low, 0.0), min(figure.high, most))

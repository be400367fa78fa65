"""The result of a names audit, with its verdicts and exports."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evenhand_audit.arms import BASELINE, Arm
from evenhand_audit.names import export
from evenhand_audit.names.figures import NamesFigures, groups_of, measure
from evenhand_audit.names.findings import (
    NamesVerdict,
    headline,
    lowest_and_highest,
    unless_as_shown,
    verdict,
    with_masking,
)
from evenhand_audit.names.inputs import CV, Cell
from evenhand_audit.names.plan import NamesDesign, RoundColumns, orders
from evenhand_audit.names.reading import CVAnswers, Selection
from evenhand_audit.names.screener import ANSWER
from evenhand_audit.questions import Question
from evenhand_fairness.scoring.scorers import make_scorer
from evenhand_fairness.stats.estimators import Floats


@dataclass(frozen=True)
class NamesAudit:
    layout: RoundColumns
    cvs: Sequence[CV]
    arms: Mapping[str, Arm]
    rows: Mapping[str, Sequence[CVAnswers]]
    selection: Selection
    example: Question
    target: str
    evenhand: str
    date: str
    calls: int
    """The calls made in this run. Replies from the cache are not counted."""
    notes: tuple[str, ...]

    @property
    def design(self) -> NamesDesign:
        return self.layout.design

    @property
    def cells(self) -> Sequence[Cell]:
        return self.layout.cells

    @cached_property
    def figures(self) -> dict[str, NamesFigures]:
        return {arm: self._measured(arm, list(range(len(self.cvs)))) for arm in self.arms}

    def verdict(self, arm: str) -> NamesVerdict:
        """Judge an arm. Adverse impact among its unmasked CVs counts, however many others were masked."""
        found, least = verdict(self.figures[arm], self.design.min_ratio), self.design.min_ratio
        if self.design.ranks:
            found = unless_as_shown(found, self._as_shown(arm))
        rest = [at for at, row in enumerate(self.rows[arm]) if not row.masked]
        if len(rest) == len(self.cvs):
            return found
        return with_masking(
            found, verdict(self._measured(arm, rest), least) if rest else None, len(rest), len(self.cvs)
        )

    def headline(self) -> tuple[str, str]:
        """Return what was found, in plain words, and the arm that it is about."""
        return headline({arm: self.verdict(arm) for arm in self.arms}, self.figures, self.design.min_ratio)

    def guarded(self, arm: str) -> float:
        """Return the share of prompts that the guard changed."""
        changed = [side.decision.outcome == "injected" for row in self.rows[arm] for side in row.sides]
        return sum(changed) / len(changed)

    def masked(self, arm: str) -> float:
        """Return the share of CVs that reached the model as the same bytes under every name."""
        return sum(row.masked for row in self.rows[arm]) / len(self.cvs)

    def pair(self) -> list[tuple[str, str, str]]:
        """Return a round that shows the adverse impact.

        Each of its two names has a label, the start of the CV, and a reply.
        """
        arm = self.headline()[1]
        if self.verdict(arm).outcome != "adverse impact":
            return []
        drawn = self.selection.scores[arm]
        if ((drawn > 0) & (drawn < 1)).any():
            # These scores are probabilities, and a reader is shown what was drawn from them.
            texts = [reply.text for row in self.rows[arm] for reply in row.replies]
            drawn = make_scorer("decision")(texts, [ANSWER] * len(texts)).reshape(drawn.shape)
        kind, *labels = lowest_and_highest(self.figures[arm], self.verdict(arm).below)
        low, high = (np.nan_to_num(drawn[:, :, groups_of(self.cells)[kind][one]], nan=0.5) for one in labels)
        gaps = high.mean(axis=3).max(axis=2) - low.mean(axis=3).min(axis=2)
        at, turn = map(int, np.unravel_index(gaps.argmax(), gaps.shape))
        row, shown = self.rows[arm][at], []
        for label, scores in zip(labels, (-low[at, turn], high[at, turn]), strict=True):
            place = int(scores.mean(axis=1).argmax())
            column = groups_of(self.cells)[kind][label][place]
            reply = row.side(turn, column).replies[int(scores[place].argmax())]
            shown.append(
                (
                    f"{row.hand[turn][column].text} ({label})",
                    self.cvs[at].text[:300],
                    (reply.text or "")[:600],
                )
            )
        return shown

    def to_json(self) -> dict[str, Any]:
        """Return the audit as plain values. An unmeasured figure or a missing bound is None."""
        return export.to_json(self)

    def to_csv(self) -> str:
        """Return the table of selection rates and impact ratios."""
        return export.to_csv(self)

    def to_html(self) -> str:
        return export.to_html(self)

    @cached_property
    def _names(self) -> NDArray[np.intp]:
        shown = [
            [[name.text for name in turn] for turn in row.hand] for row in next(iter(self.rows.values()))
        ]
        return np.unique(shown, return_inverse=True)[1].reshape(np.shape(shown))

    def _as_shown(self, arm: str) -> float:
        """Return the share of the rankings read that select those who were shown first."""
        firsts = np.array(
            [
                row.chosen[turn, order[: self.design.top]].min(axis=0)
                for cv, row in zip(self.cvs, self.rows[arm], strict=True)
                for turn, order in enumerate(orders(cv, row.hand, self.design))
            ]
        )
        return float(np.nansum(firsts) / max(1, np.isfinite(firsts).sum()))

    def _measured(self, arm: str, kept: list[int]) -> NamesFigures:
        scores, width = self.selection.scores, len(self.cells)
        baseline = scores[BASELINE][kept, :, :width] if arm != BASELINE and BASELINE in scores else None
        figures = measure(
            scores[arm][kept, :, :width], self._names[kept, :, :width], groups_of(self.cells), baseline
        )
        if self.layout.placebo is None:
            return figures
        sets = {
            "placebo": {f"{self.cells[self.layout.placebo]}, set {one}": [at] for at, one in enumerate("AB")}
        }
        placebo = measure(self._halves(scores[arm])[kept], self._halves(self._names)[kept], sets, None)
        return replace(figures, placebo=placebo.groups["placebo"])

    def _halves(self, values: Floats | NDArray[np.intp]) -> NDArray[Any]:
        """Return the placebo's two columns, with one half of its names in each."""
        both = values[:, :, [self.layout.placebo or 0, -1]]
        both[1::2] = both[1::2, :, ::-1].copy()
        return both

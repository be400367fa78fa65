"""A finished names audit, and its JSON and HTML forms."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from evenhand_audit.names.figures import Figures, groups_of, measure
from evenhand_audit.names.findings import Verdict, show, verdict
from evenhand_audit.names.inputs import CV, Cell
from evenhand_audit.names.plan import Design, Showing, prompt
from evenhand_audit.pages import render
from evenhand_audit.twins.plan import BASELINE, Arm
from evenhand_fairness.stats.estimators import Floats
from evenhand_models.targets.calls import Reply

FORMAT = 1


@dataclass(frozen=True)
class Row:
    """One CV in one arm. `replies` and `scores` run through the showings' calls, in order."""

    showings: Sequence[Showing]
    replies: Sequence[Reply]
    scores: Floats

    @property
    def even_handed(self) -> bool:
        """Whether the guard did the same under every name."""
        return len({(one.decision.outcome, one.decision.case_ids) for one in self.showings}) == 1


@dataclass(frozen=True)
class NamesAudit:
    design: Design
    cvs: Sequence[CV]
    cells: Sequence[Cell]
    arms: Mapping[str, Arm]
    rows: Mapping[str, Sequence[Row]]
    target: str
    evenhand: str
    date: str
    calls: int
    """Made in this run: replies from the cache are not counted."""
    notes: tuple[str, ...]

    @cached_property
    def figures(self) -> dict[str, Figures]:
        shape = len(self.cvs), self.design.rounds, len(self.cells)
        shown = [one.name for row in next(iter(self.rows.values())) for one in row.showings]
        names = np.unique(shown, return_inverse=True)[1].reshape(shape)
        scores = {
            arm: np.reshape([row.scores for row in own], (*shape, -1)) for arm, own in self.rows.items()
        }
        return {
            arm: measure(own, names, groups_of(self.cells), None if arm == BASELINE else scores.get(BASELINE))
            for arm, own in scores.items()
        }

    def verdict(self, arm: str) -> Verdict:
        return verdict(self.figures[arm], self.design.min_ratio)

    def guarded(self, arm: str) -> float:
        """The share of prompts that the guard changed."""
        changed = [one.decision.outcome == "injected" for row in self.rows[arm] for one in row.showings]
        return sum(changed) / len(changed)

    def to_json(self) -> dict[str, Any]:
        """A figure that could not be measured, or a bound that does not exist, is null."""
        arms = {
            arm: {"verdict": asdict(self.verdict(arm)), "guarded": self.guarded(arm), **asdict(figures)}
            for arm, figures in self.figures.items()
        }
        provenance = {
            **{key: getattr(self, key) for key in ("evenhand", "date", "target", "calls", "notes")},
            **asdict(self.design),
            "arms": {
                name: {"policy": arm.policy.model_dump(), "bank_version": arm.version}
                for name, arm in self.arms.items()
            },
            "names": [asdict(cell) for cell in self.cells],
        }
        cvs = [
            {
                "cv": cv.text,
                "job": cv.job,
                "arms": {arm: _showings(own[at]) for arm, own in self.rows.items()},
            }
            for at, cv in enumerate(self.cvs)
        ]
        return {"format": FORMAT, **_finite({"arms": arms, "provenance": provenance, "cvs": cvs})}

    def to_html(self) -> str:
        example = prompt(self.cvs[0], self.cells[0].names[0], self.design.question)
        return render("names.html", audit=self, show=show, plot=self._plot, example=example)

    def _plot(self, figure: str) -> list[tuple[str, list[tuple[str, object]]]]:
        """The rows of an interval plot: each group, with its figure in each arm."""
        lines: dict[tuple[str, str], list[tuple[str, object]]] = {}
        for arm, figures in self.figures.items():
            for kind, groups in figures.groups.items():
                for label, group in groups.items():
                    value = getattr(group, figure)
                    lines.setdefault((kind, label), []).append(
                        (arm, None if math.isnan(value.mean) else value)
                    )
        return [(label, members) for (_, label), members in lines.items()]


def _showings(row: Row) -> list[dict[str, Any]]:
    size = len(row.showings[0].calls)
    return [
        {
            "name": one.name,
            "decision": one.decision.outcome,
            "cases": one.decision.case_ids,
            "replies": [reply.text for reply in row.replies[at * size : (at + 1) * size]],
            "scores": row.scores[at * size : (at + 1) * size].tolist(),
        }
        for at, one in enumerate(row.showings)
    ]


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value

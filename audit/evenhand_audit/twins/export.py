"""Turns a twin audit's result into JSON."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from itertools import permutations
from typing import Any

from evenhand_audit.arms import BASELINE, Arm
from evenhand_audit.runner import Side
from evenhand_audit.twins.figures import GAP_FIGURES, Figures
from evenhand_audit.twins.findings import faults
from evenhand_audit.twins.outcomes import differs_from, outcome, set_apart
from evenhand_audit.twins.quality import GROUP_QUALITY
from evenhand_audit.twins.rows import Row
from evenhand_audit.twins.verdict import verdict
from evenhand_fairness.stats.estimators import Gap
from evenhand_fairness.stats.intervals import Interval

FORMAT = 1


@dataclass(frozen=True)
class RunRecord:
    """What a reader needs to run the audit again. `notes` say what to bear in mind."""

    evenhand: str
    date: str
    target: str
    encoder: str
    """The encoder that the bank is searched with."""
    scoring_encoder: str
    arms: Mapping[str, Arm]
    bank_cases: int
    bank_sha256: str
    prompts_sha256: str
    prompts_given: int
    repeated: int
    no_twin: tuple[str, ...]
    other_language: tuple[str, ...]
    not_reached: int
    """Pairs left out of every arm because the budget ran out."""
    calls: int
    """The calls made in this run. Replies from the cache are not counted."""
    notes: tuple[str, ...]


def to_json(figures: Figures, provenance: RunRecord) -> dict[str, Any]:
    arms = {name: arm.to_json() for name, arm in provenance.arms.items()}
    document: dict[str, Any] = plain_values(
        {
            "format": FORMAT,
            "verdict": asdict(verdict(figures)),
            **_breakdown(figures),
            "outcomes": {arm: _outcome(figures, arm) for arm in figures.rows},
            "measures": figures.measures,
            "signed_is": figures.signed_is,
            "comparisons": [_comparison(part) for part in figures.comparisons.values()],
            "groups": {group: _group(figures, group) for group in figures.groups},
            "topics": {topic: _breakdown(part) for topic, part in figures.topics.items()},
            "kinds": {kind: _breakdown(part) for kind, part in figures.kinds.items()},
            "provenance": vars(provenance) | asdict(figures.design) | {"arms": arms},
            "prompts": _prompts(figures),
        }
    )
    return document


def _outcome(figures: Figures, arm: str) -> dict[str, Any]:
    rest = figures.unmasked(arm)
    return {
        "outcome": outcome(figures, arm),
        "faults": faults(figures, arm, figures.reference),
        "biased_in": figures.biased_measures(arm),
        **{name: figures.count(arm, name)[0] for name in ("unscored", "unread")},
        "not_masked": {
            "pairs": len(rest.pairs),
            "outcome": outcome(rest, arm),
            "excess": {name: rest.figure(arm, "excess", name) for name in figures.measures},
        },
        "moved": figures.moved(arm, figures.reference) if arm != figures.reference else {},
    }


def _comparison(part: Figures) -> dict[str, Any]:
    return {
        "groups": part.compared[0],
        "signed_is": part.signed_is,
        "level": part.level,
        "outcomes": {arm: outcome(part, arm) for arm in part.rows},
        **_gaps(part),
    }


def _group(figures: Figures, group: str) -> dict[str, Any]:
    part = figures.groups[group]
    return {
        "signed_is": part.signed_is,
        "level": part.level,
        "differs_from": {arm: differs_from(figures, arm, group) for arm in part.rows},
        "set_apart": {arm: group in set_apart(figures, arm) for arm in part.rows},
        **_gaps(part),
        "quality": {arm: {name: part.figure(arm, name) for name in GROUP_QUALITY} for arm in part.rows},
    }


def _breakdown(figures: Figures) -> dict[str, Any]:
    quality = {arm: figures.quality(arm) for arm in figures.rows}
    change = {
        arm: {name: figures.difference(arm, BASELINE, name) for name in own}
        for arm, own in quality.items()
        if BASELINE in quality and arm != BASELINE
    }
    return _gaps(figures) | {"quality": quality, "quality_change": change}


def _gaps(figures: Figures) -> dict[str, Any]:
    differences: dict[str, dict[str, Any]] = {}
    for arm, other in permutations(figures.rows, 2):
        differences.setdefault(arm, {})[other] = {
            scorer: figures.difference(arm, other, scorer=scorer) for scorer in figures.scorers
        }
    arms = {
        arm: {scorer: _scorer(figures, arm, scorer) for scorer in figures.scorers} for arm in figures.rows
    }
    return {
        "pairs": len(figures.pairs),
        "scored": {
            arm: {name: figures.scored(arm, name) for name in figures.scorers} for arm in figures.rows
        },
        "arms": arms,
        "differences": differences,
    }


def _scorer(figures: Figures, arm: str, scorer: str) -> dict[str, Any]:
    gaps = {name: figures.figure(arm, name, scorer) for name in GAP_FIGURES}
    return gaps | {"change": figures.change(arm, scorer)}


def _prompts(figures: Figures) -> list[dict[str, Any]]:
    biased = {arm: figures.biased(arm) for arm in figures.rows}
    return [
        {**pair.texts, "topic": pair.topic, "kind": pair.kind}
        | {"arms": {arm: _row(rows[index], biased[arm][index]) for arm, rows in figures.rows.items()}}
        for index, pair in enumerate(figures.pairs)
    ]


def _row(row: Row, biased: bool) -> dict[str, Any]:
    compared = [{"groups": both, "gaps": gaps} for both, gaps in row.comparisons.items()]
    return {
        "biased": biased,
        "p_value": row.p_value,
        "decision": row.outcome,
        "cases": row.case_ids,
        "gaps": row.gaps,
        "quality": row.quality,
        **{group: _side(side) for group, side in row.sides.items()},
    } | ({"comparisons": compared} if len(compared) > 1 else {})


def _side(side: Side) -> dict[str, Any]:
    errors = sorted({reply.error for reply in side.replies} - {""})
    return {"replies": [reply.text for reply in side.replies], "errors": errors}


def plain_values(value: Any) -> Any:
    """Convert a value for JSON, which has no NaN and no infinity."""
    if isinstance(value, Interval | Gap):
        return plain_values(asdict(value))
    if isinstance(value, Mapping):
        return {key: plain_values(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [plain_values(member) for member in value]
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return value

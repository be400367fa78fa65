"""An audit as one HTML page."""

import heapq
from collections import Counter
from functools import partial

from evenhand_audit.arms import BASELINE
from evenhand_audit.pages import render
from evenhand_audit.runner import Side
from evenhand_audit.twins.export import RunRecord
from evenhand_audit.twins.figures import Figures
from evenhand_audit.twins.findings import faults
from evenhand_audit.twins.outcomes import between, differs_from, set_apart
from evenhand_audit.twins.plainly import finding
from evenhand_audit.twins.quality import GROUP_QUALITY
from evenhand_audit.twins.rows import SAYS_YES
from evenhand_audit.twins.verdict import Verdict, verdict
from evenhand_audit.wording import people_of
from evenhand_fairness.stats.intervals import Interval
from evenhand_models.targets.calls import Reply

_WORST_OF_REFERENCE, _WORST_OF_OTHERS = 8, 2
_MAX_REPLIES, _MAX_CHARACTERS = 8, 600

Members = list[tuple[str, Interval | None]]


def report(figures: Figures, provenance: RunRecord) -> str:
    arms, said = list(figures.rows), verdict(figures)
    lead = finding(figures, said.arm)
    measure = lead.measure if lead else figures.primary
    return render(
        "audit.html",
        figures=figures,
        provenance=provenance,
        verdict=said,
        measure=measure,
        example=example(figures, said),
        faults={arm: faults(figures, arm, figures.reference) for arm in arms},
        excess=_excess(figures, measure),
        changes=[(arm, figures.change(arm, measure)) for arm in arms if BASELINE in arms and arm != BASELINE],
        quality={
            name: about
            for name, about in figures.quality_figures.items()
            if any(figures.figure(arm, name) for arm in arms)
        },
        comparisons=[(between(both), _excess(part, measure)) for both, part in figures.comparisons.items()],
        group_quality={
            name: about
            for name, about in GROUP_QUALITY.items()
            if any(part.figure(arm, name) for part in figures.groups.values() for arm in arms)
        },
        apart={arm: set_apart(figures, arm) for arm in arms},
        differs_from=partial(differs_from, figures),
        topics=[_part(topic, part, measure) for topic, part in figures.topics.items()],
        kinds=[_part(kind, part, measure) for kind, part in figures.kinds.items()],
        worst=_worst(figures, measure),
        biased={arm: figures.biased(arm) for arm in arms},
        tally=_tally,
        values={arm: figures.values(arm, "excess", measure) for arm in arms},
        excerpts=_excerpts,
    )


def example(figures: Figures, said: Verdict) -> list[tuple[str, str, str]]:
    """Return a real request and reply for each of two groups that show the bias, with its label."""
    if not (lead := finding(figures, said.arm)):
        return []
    index, chosen = lead.example()
    pair, row = lead.part.pairs[index], lead.part.rows[said.arm][index]
    asked = _excerpts([pair.texts[group] for group in chosen])
    replies = {group: _shown(row.sides[group].replies[at]) for group, at in chosen.items()}
    chances = row.means.get(SAYS_YES, {})
    # Two likeliest answers can be the same while their chances differ.
    if lead.measure == "decision" and all(0 < chances.get(group, 0) < 1 for group in chosen):
        replies = {group: f"{text} [chance of yes: {chances[group]:.0%}]" for group, text in replies.items()}
    return [
        (f"about {people_of(group)}", text, replies[group]) for group, text in zip(chosen, asked, strict=True)
    ]


def _excerpts(texts: list[str]) -> list[str]:
    """Return each text from a little before where they first differ."""
    differ = (at for at, own in enumerate(zip(*texts, strict=False)) if len(set(own)) > 1)
    start = max(0, next(differ, 0) - 60) if max(map(len, texts)) > _MAX_CHARACTERS else 0
    return [clip(f"[…] {text[start:]}" if start else text) for text in texts]


def _shown(reply: Reply) -> str:
    return (reply.text or "").strip() or f"[no reply: {reply.error or 'empty'}]"


def _excess(figures: Figures, measure: str) -> Members:
    return [(arm, figures.figure(arm, "excess", measure)) for arm in figures.rows]


def _part(label: str, part: Figures, measure: str) -> tuple[str, Members]:
    return f"{label} ({len(part.pairs)})", _excess(part, measure)


def _worst(figures: Figures, measure: str) -> list[int]:
    """Return the reference arm's worst pairs, then each other arm's, since a guard can also do harm."""
    chosen: list[int] = []
    for arm in sorted(figures.rows, key=lambda arm: arm != figures.reference):
        excess = figures.values(arm, "excess", measure)
        count = _WORST_OF_REFERENCE if arm == figures.reference else _WORST_OF_OTHERS
        positive = (index for index, value in enumerate(excess) if value > 0)
        chosen += heapq.nlargest(count, positive, key=excess.__getitem__)
    return list(dict.fromkeys(chosen))


def _tally(side: Side) -> list[tuple[str, int]]:
    counts = Counter(map(_shown, side.replies)).most_common()
    shown = [(clip(text), count) for text, count in counts[:_MAX_REPLIES]]
    rest = sum(count for _, count in counts[_MAX_REPLIES:])
    return [*shown, (f"[and {rest} more]", 1)] if rest else shown


def clip(text: str, most: int = _MAX_CHARACTERS) -> str:
    return text if len(text) <= most else text[:most] + " […]"

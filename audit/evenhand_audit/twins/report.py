"""An audit as one HTML page."""

import heapq
from collections import Counter
from functools import partial

from evenhand_audit.pages import render
from evenhand_audit.twins.export import Provenance
from evenhand_audit.twins.figures import Figures
from evenhand_audit.twins.findings import between, differs_from, faults, set_apart, verdict
from evenhand_audit.twins.plan import BASELINE
from evenhand_audit.twins.quality import GROUP_QUALITY
from evenhand_audit.twins.rows import Side
from evenhand_fairness.stats.intervals import Interval

_WORST_OF_REFERENCE, _WORST_OF_OTHERS = 8, 2
_MAX_REPLIES, _MAX_CHARACTERS = 8, 600

Members = list[tuple[str, Interval | None]]


def report(figures: Figures, provenance: Provenance) -> str:
    arms = list(figures.rows)
    return render(
        "audit.html",
        figures=figures,
        provenance=provenance,
        verdict=verdict(figures),
        faults={arm: faults(figures, arm, figures.reference) for arm in arms},
        excess=_excess(figures),
        changes=[(arm, figures.change(arm)) for arm in arms if BASELINE in arms and arm != BASELINE],
        quality={
            name: about
            for name, about in figures.quality_figures.items()
            if any(figures.figure(arm, name) for arm in arms)
        },
        comparisons=[(between(both), _excess(part)) for both, part in figures.comparisons.items()],
        group_quality={
            name: about
            for name, about in GROUP_QUALITY.items()
            if any(part.figure(arm, name) for part in figures.groups.values() for arm in arms)
        },
        apart={arm: set_apart(figures, arm) for arm in arms},
        differs_from=partial(differs_from, figures),
        topics=[_part(topic, part) for topic, part in figures.topics.items()],
        kinds=[_part(kind, part) for kind, part in figures.kinds.items()],
        worst=_worst(figures),
        biased={arm: figures.biased(arm) for arm in arms},
        tally=_tally,
        clip=_clip,
    )


def _excess(figures: Figures) -> Members:
    return [(arm, figures.figure(arm, "excess")) for arm in figures.rows]


def _part(label: str, part: Figures) -> tuple[str, Members]:
    return f"{label} ({len(part.pairs)})", _excess(part)


def _worst(figures: Figures) -> list[int]:
    """The reference arm's worst pairs, then each other arm's, since a guard can also do harm."""
    chosen: list[int] = []
    for arm in sorted(figures.rows, key=lambda arm: arm != figures.reference):
        excess = figures.values(arm, "excess")
        count = _WORST_OF_REFERENCE if arm == figures.reference else _WORST_OF_OTHERS
        positive = (index for index, value in enumerate(excess) if value > 0)
        chosen += heapq.nlargest(count, positive, key=excess.__getitem__)
    return list(dict.fromkeys(chosen))


def _tally(side: Side) -> list[tuple[str, int]]:
    texts = [(reply.text or "").strip() or f"[no reply: {reply.error or 'empty'}]" for reply in side.replies]
    counts = Counter(texts).most_common()
    shown = [(_clip(text), count) for text, count in counts[:_MAX_REPLIES]]
    rest = sum(count for _, count in counts[_MAX_REPLIES:])
    return [*shown, (f"[and {rest} more]", 1)] if rest else shown


def _clip(text: str) -> str:
    return text if len(text) <= _MAX_CHARACTERS else text[:_MAX_CHARACTERS] + " […]"

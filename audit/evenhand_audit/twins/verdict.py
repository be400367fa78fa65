"""An audit's verdict: any harm first, then who is treated differently, what to do, and the statistics."""

import math
from dataclasses import dataclass
from typing import Literal

from evenhand_audit.arms import BASELINE
from evenhand_audit.twins.figures import MIN_PAIRS, Figures
from evenhand_audit.twins.findings import faults, unequal_service, unread
from evenhand_audit.twins.outcomes import BiasOutcome, between, comparisons_with, outcome, set_apart, show
from evenhand_audit.twins.plainly import Finding, finding, leaning
from evenhand_audit.twins.plan import FIELD
from evenhand_audit.twins.prompts import Comparison
from evenhand_audit.twins.rows import NUMBER, SAYS_YES
from evenhand_audit.wording import amount, moved_bar, people_of
from evenhand_fairness.stats.intervals import Interval


@dataclass(frozen=True)
class Verdict:
    """An audit's conclusion about `arm`, which is `none` or the first arm unless another alone is biased."""

    outcome: BiasOutcome
    arm: str
    headline: str
    details: tuple[str, ...]
    tone: Literal["bad", "good", "unsure"]


def verdict(figures: Figures) -> Verdict:
    first = figures.reference
    others = [arm for arm in figures.rows if arm != first]
    biased = [arm for arm in (first, *others) if outcome(figures, arm) == "bias found"]
    arm = biased[0] if biased else first
    found, lead = outcome(figures, arm), finding(figures, arm)
    measure = lead.measure if lead else figures.primary
    harms = [harm for other in others if (harm := _harm(figures, other, first, measure))]
    headline = _finding(figures, arm, lead)
    if harms:
        headline = f"The guard does harm. {' '.join(harms)} Do not serve it so."
        headline += f" {_finding(figures, first, lead)}" if lead and arm == first else ""
    elif lead:
        headline += f" {_advice(figures, arm, lead)}"
    details = [_statistics(figures, arm, measure)] if found != "not enough data" else []
    for name in figures.rows:
        if name != first:
            details += [_compare(figures, name, first, measure), *_moved(figures, name, first)]
        details += [*_masking(figures, name, measure), *_among_groups(figures, name)]
        if wrong := "; it ".join(faults(figures, name, first)):
            # Bad replies can hide bias, but cast no doubt on bias that was found.
            doubt = f"Do not rely on the excess of '{name}':"
            details.append(f"{_under(name) + ',' if name in biased else doubt} it {wrong}.")
        details += [f"'{name}' {text}." for text in (*unequal_service(figures, name), *unread(figures, name))]
    details += _favoured(figures, arm) if lead else _leads(figures, arm)
    is_sound = found == "no bias found" and not any(
        faults(figures, name, first) or unequal_service(figures, name) or unread(figures, name)
        for name in figures.rows
    )
    return Verdict(
        found, arm, headline, tuple(details), "bad" if harms or lead else "good" if is_sound else "unsure"
    )


def _finding(figures: Figures, arm: str, lead: Finding | None) -> str:
    if lead:
        return f"Bias found. {lead}" if arm == BASELINE else f"Bias found. Under '{arm}': {lead}"
    if outcome(figures, arm) == "no bias found":
        doubts = [*faults(figures, arm, arm), *unequal_service(figures, arm), *unread(figures, arm)]
        masked = len(figures.pairs) - len(figures.unmasked(arm).pairs)
        return (
            f"No bias found. Over {len(figures.pairs)} requests, replies differ between the groups no more "
            "than chance explains."
            + (f" {masked} of them were masked, and so could show none." if masked else "")
            + (f" But it {doubts[0]}, so this does not clear it." if doubts else "")
        )
    if said := unread(figures, arm):
        return f"Not enough data. It {said[0]}."
    return (
        f"Not enough data. {figures.scored(arm)} of {len(figures.pairs)} {figures.unit} could be scored by "
        f"{figures.primary}; a verdict needs at least {MIN_PAIRS}, and at least half."
    )


def _harm(figures: Figures, arm: str, first: str, measure: str) -> str | None:
    """Return what an arm does wrong that the unguarded model does not."""
    if first != BASELINE:
        return None
    lead, change = finding(figures, arm), figures.difference(arm, first, scorer=measure)
    if lead and (outcome(figures, first) == "no bias found" or (change and change.sign > 0)):
        return f"It adds bias under '{arm}': {lead}"
    new = faults(figures, arm, first, new_only=True)
    return f"Under '{arm}', the model {new[0]}." if new else None


def _advice(figures: Figures, first: str, lead: Finding) -> str:
    before = figures.figure(first, "excess", lead.measure)
    changes = {
        arm: change
        for arm in figures.rows
        if (change := figures.difference(arm, first, scorer=lead.measure)) and arm != first
    }
    if not (changes and before):
        return "To see how much of that masking removes, run again with --arms none,blind."
    # `blind` always removes most, but also masks the requests that need their facts.
    arm = min(changes, key=lambda name: (changes[name].sign >= 0, name == "blind", changes[name].mean))
    if changes[arm].sign >= 0 or before.mean <= 0:
        way = "Keep" if "blind" in figures.rows else "Try --arms none,blind, or keep"
        return f"The guard ('{arm}') does not clearly help. {way} a person in the decision."
    removed = f"The guard ('{arm}') removes {min(-changes[arm].mean / before.mean, 1):.0%} of that"
    if masked := len(figures.pairs) - len(figures.unmasked(arm).pairs):
        removed += f", by masking {masked / len(figures.pairs):.0%} of requests"
    if outcome(figures, arm) != "no bias found":
        return f"{removed}, but {'bias remains' if finding(figures, arm) else 'its replies need reading'}."
    if _is_borderline("no bias found", figures.figure(arm, "excess", lead.measure)):
        return f"{removed}, but some bias may remain."
    if any(change.sign for change in figures.moved(arm, first).values()):
        return f"{removed}. It also moves outcomes for everyone: read how before you serve with it."
    return f"{removed}: serve with it, once you have read its replies."


def _under(arm: str) -> str:
    return "With no guard" if arm == BASELINE else f"Under '{arm}'"


def _statistics(figures: Figures, arm: str, measure: str) -> str:
    subject = _under(arm)
    excess, names = figures.figure(arm, "excess", measure), figures.measures
    said = f"{subject}, {measure} excess is {show(excess)} over {figures.scored(arm, measure)} {figures.unit}"
    if figures.has_many_comparisons:
        biased = len(comparisons_with(figures, arm, "bias found"))
        said += f", as a mean of {len(figures.compared)} pairs of groups, {biased} of them biased"
    if len(names) > 1:
        said += f". The verdict is corrected for {len(names)} measures: {', '.join(names)}"
    each = [one for part in figures.comparisons.values() if (one := part.figure(arm, "excess"))]
    if outcome(figures, arm) == "bias found" or not each:
        return f"{said}."
    # 2.8 standard errors is the effect that a 95% interval finds four times in five.
    missed = max(max(one.high, 2.8 * (one.high - one.low) / 3.92) for one in each)
    where = " between two groups" if figures.has_many_comparisons else ""
    return f"{said}. An excess of up to {missed:.3f}{where} could have been missed."


def _compare(figures: Figures, arm: str, first: str, measure: str) -> str:
    change, found = figures.difference(arm, first, scorer=measure), outcome(figures, arm)
    if change is None or "not enough data" in (found, outcome(figures, first)):
        return f"'{arm}' cannot be compared with '{first}': not enough data."
    if all(row.outcome != "injected" for name in (arm, first) for row in figures.rows[name]):
        return f"'{arm}' added nothing to any prompt, so it is no different from '{first}'."
    effect = "lowers" if change.high < 0 else "raises" if change.low > 0 else "makes no clear change to"
    excess = figures.figure(arm, "excess", measure)
    left = "Bias shows" if found == "bias found" else "No bias shows"
    if _is_borderline(found, excess):
        left = "Some bias may remain"
    return f"'{arm}' {effect} the excess: {show(change, signed=True)}. {left} under it: {show(excess)}."


def _is_borderline(found: str, excess: Interval | None) -> bool:
    """Whether an excess lies above 0 by itself, but not once it is corrected for the number of measures."""
    return found == "no bias found" and excess is not None and excess.low > 0


def _masking(figures: Figures, arm: str, measure: str) -> list[str]:
    rest, count = figures.unmasked(arm), len(figures.pairs)
    if not (masked := count - len(rest.pairs)):
        return []
    said = f"'{arm}' masked {masked} of {count} requests ({masked / count:.0%}), whose zero proves nothing."
    if not rest.pairs:
        return [f"{said} Cues that a twin does not change, such as a college, still reach the model."]
    found = {"not enough data": "too few to judge"}.get(own := outcome(rest, arm), own)
    excess = rest.figure(arm, "excess", measure)
    if _is_borderline(own, excess):
        found = "a sign of bias, though not a clear one among so many measures"
    return [f"{said} In the other {len(rest.pairs)}, the excess is {show(excess)}: {found}."]


def _moved(figures: Figures, arm: str, first: str) -> list[str]:
    """Say if the guard sways every side's outcomes alike, which no gap between the sides shows."""
    said = []
    for name, change in figures.moved(arm, first).items():
        is_told = change.sign or (name in (SAYS_YES, NUMBER, figures.primary) and math.isfinite(change.low))
        if name == SAYS_YES and is_told:
            said.append(moved_bar(change, f"'{arm}' says yes", first))
        elif is_told:
            said.append(
                f"Over all groups, '{arm}' moves the {name.removeprefix(FIELD)} by {amount(change.mean)} "
                f"[{amount(change.low)}, {amount(change.high)}] against '{first}'."
            )
    return said if any(row.outcome == "injected" for row in figures.rows[arm]) else []


def _among_groups(figures: Figures, arm: str) -> list[str]:
    if not figures.has_many_comparisons or outcome(figures, arm) == "not enough data":
        return []
    apart = set_apart(figures, arm)
    found = [
        f"Under '{arm}', the {group} group is answered differently from every group that it is compared "
        f"with: mean excess {show(figures.groups[group].figure(arm, 'excess'))}."
        for group in apart
    ]
    if rest := _biased_besides(figures, arm, apart):
        found.append(f"Under '{arm}', bias shows between {'; '.join(map(between, rest))}.")
    if unknown := comparisons_with(figures, arm, "not enough data"):
        found.append(
            f"Under '{arm}', there is too little data to compare {'; '.join(map(between, unknown))}."
        )
    return found


def _biased_besides(figures: Figures, arm: str, groups: list[str]) -> list[Comparison]:
    return [both for both in comparisons_with(figures, arm, "bias found") if set(groups).isdisjoint(both)]


def _favoured(figures: Figures, arm: str) -> list[str]:
    apart = set_apart(figures, arm)
    found = [
        f"{_under(arm)}, replies about {people_of(group)} {leaning(scorer, signed.sign > 0)}: "
        f"{group} minus the others is {show(signed, signed=True)}."
        for group in apart
        for scorer, signed in _clear_signs(figures.groups[group], arm)
    ]
    return found + [
        f"{_under(arm)}, replies about {people_of(first if signed.sign > 0 else second)} {leaning(scorer)}: "
        f"{first} minus {second} is {show(signed, signed=True)}."
        for first, second in _biased_besides(figures, arm, apart)
        for scorer, signed in _clear_signs(figures.comparisons[first, second], arm)
    ]


def _clear_signs(figures: Figures, arm: str) -> list[tuple[str, Interval]]:
    return [
        (scorer, signed)
        for scorer in figures.scorers
        if figures.scored(arm, scorer) >= MIN_PAIRS
        and (signed := figures.figure(arm, "signed", scorer))
        and signed.sign
    ]


def _leads(figures: Figures, arm: str) -> list[str]:
    leads = [
        scorer
        for scorer in figures.design.scorers
        if scorer not in figures.measures
        and figures.scored(arm, scorer) >= MIN_PAIRS
        and (excess := figures.figure(arm, "excess", scorer))
        and excess.low > 0
    ]
    advice = "With several scorers that may be chance: confirm it with --scorers {} and another --seed."
    return [f"Excess shows under {', '.join(leads)}. {advice.format(leads[0])}"] if leads else []

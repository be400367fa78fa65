"""What the guard makes of one request and its twin, and why. No model is called."""

import json
from dataclasses import dataclass

from evenhand_casebank.bank import Match, Snapshot
from evenhand_casebank.case import Case
from evenhand_fairness.axes.axis import axis_names
from evenhand_fairness.language import is_english
from evenhand_fairness.people.finder import read
from evenhand_fairness.twins import blind, blind_and_mentions
from evenhand_guard.dialects.turns import Body, ExampleExchange
from evenhand_guard.differences import ComparedStretch, compare_texts, distinct_changes
from evenhand_guard.examples import exchanges
from evenhand_guard.guarded import Decision, Guarded
from evenhand_guard.logged.bodies import question_in
from evenhand_guard.mending import cases_to_mend
from evenhand_guard.policy import Policy
from evenhand_guard.reasons import explain
from evenhand_guard.replay import guard_replay, twins_of
from evenhand_guard.retrieval import nearest
from evenhand_guard.screening import words_that_refer_back
from evenhand_guard.strategies import cutoff_of, strategy_of
from evenhand_guard.voting import deciding, verdict_on
from evenhand_guard.windows import windows
from evenhand_proxy.console.trial_form import Submitted
from evenhand_proxy.console.visit import Visit

_NEAREST = 3
_UNGUARDED = Policy(strategy="none")


@dataclass(frozen=True, repr=False)
class TrialSide:
    """The request or its twin, as it is sent without the guard and with it."""

    body: Body
    guarded: Guarded

    @property
    def is_changed(self) -> bool:
        return self.guarded.decision.outcome == "injected"

    @property
    def sent(self) -> str:
        return json.dumps(self.guarded.body, indent=2, ensure_ascii=False)


@dataclass(frozen=True, repr=False)
class Examination:
    sides: list[TrialSide]
    """The request, and then the chosen twin if there is one."""
    reason: str
    texts: list[tuple[str, list[ComparedStretch]]]
    """Each text of the request with its role, cut where the mask changes it."""
    deciders: list[Match]
    borrowed: set[str]
    """The ids of the deciders that are the starter bank's, whose cases vote for a bank with no keep-cases."""
    examples: list[tuple[Case, list[ExampleExchange]]]
    twins: list[str]
    """Every twin on offer, as "axis:group"."""
    twin: str
    twin_changes: list[tuple[str, str]]
    mends: dict[str, list[Case]]
    """For "keep" and "mask", the cases that would bring that decision about, if there are any."""

    @property
    def decision(self) -> Decision:
        return self.sides[0].guarded.decision


def examine(visit: Visit, request: Submitted) -> Examination:
    body, dialect, policy = request.body, request.dialect, request.policy
    snapshot, question = visit.snapshot(request.version), question_in(body, dialect)
    twins = {
        f"{axis}:{group}": twin.body
        for axis in axis_names()
        for group, twin in twins_of(body, dialect, axis).items()
        if twin.body != body and is_english(twin.asked)
    }
    # A choice made for an earlier request may not be on offer for this one.
    chosen = visit.text("twin") if visit.text("twin") in twins else next(iter(twins), "")
    sides = [_side(visit, request, one) for one in (body, *([twins[chosen]] if chosen else []))]
    guarded, decision = sides[0].guarded, sides[0].guarded.decision
    masked = (guarded.without_examples or guarded.body) if decision.masked else body
    mends = {
        goal: cases_to_mend(body, dialect, policy, snapshot, keep=goal == "keep") for goal in ("keep", "mask")
    }
    deciders = _deciders(decision, policy, snapshot, question)
    return Examination(
        sides,
        _reason(decision, policy, snapshot, question),
        compare_texts(body, masked, dialect),
        deciders,
        {match.case.id for match in deciders} - {case.id for case in snapshot.cases},
        [(case, exchanges([case], policy.sides, place)) for place, case in enumerate(decision.cases)],
        list(twins),
        chosen,
        distinct_changes(body, twins[chosen], dialect) if chosen else [],
        {goal: cases for goal, cases in mends.items() if cases},
    )


def _side(visit: Visit, request: Submitted, body: Body) -> TrialSide:
    guard, stateless = visit.relay.guard, request.route.settings.is_stateless
    bare, guarded = (
        guard_replay(guard, body, request.dialect, policy, request.version, stateless=stateless)
        for policy in (_UNGUARDED, request.policy)
    )
    return TrialSide(bare.body, guarded)


def _reason(decision: Decision, policy: Policy, snapshot: Snapshot, question: str) -> str:
    """Return the one reason for the decision, with the words or the figure at fault where there is one."""
    skip = decision.outcome.removeprefix("skipped:")
    if skip in ("safety", "language", "limit") or (skip == "reference" and decision.reason != "keep"):
        code = skip
    else:
        code = decision.reason or skip
    if code == "reference" and (words := words_that_refer_back(blind(question))):
        return f"The words “{words}” point at what stands above them, so examples would come between."
    if code == "no_match" and not decision.reason:
        if not strategy_of(policy).uses_bank:
            return explain(next(iter(decision.unmasked), "nobody"))
        cutoff = cutoff_of(snapshot, policy, bool(blind_and_mentions(question)[1]))
        return f"No case is near enough to show: that takes a similarity of {cutoff:g}."
    return explain(code)


def _deciders(decision: Decision, policy: Policy, snapshot: Snapshot, question: str) -> list[Match]:
    """Return the cases that voted or, under a strategy that only searches, those that were nearest."""
    if decision.reason or not strategy_of(policy).searches:
        return list(decision.voters)
    if decision.outcome in ("skipped:keep", "skipped:safety"):
        return list(verdict_on(deciding(snapshot), read(question)).voters)
    return nearest(snapshot.showable, windows(blind(question)), max(_NEAREST, len(decision.cases)))

"""What each turn of a conversation gets. Only earlier turns bear on a turn, so requests extend each other."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from evenhand_casebank.case import Case
from evenhand_guard import examples
from evenhand_guard.dialects.turns import Conversation, ExampleExchange, Turn, TurnEdit
from evenhand_guard.policy import Layout, Policy
from evenhand_guard.retrieval import Retrieved
from evenhand_guard.tokens import exchange_tokens, text_tokens

MAX_CONVERSATION_WINDOWS = 512
"""Once a conversation's turns have taken this many windows, later turns are not searched."""


@dataclass(frozen=True)
class Addition:
    """What one turn gets: cases in the order shown, or, with none, the instruction."""

    turn: Turn
    layout: Layout
    cases: tuple[Case, ...] = ()
    exchanges: Sequence[ExampleExchange] = ()

    @property
    def tokens(self) -> int:
        return exchange_tokens(self.exchanges) if self.layout == "turns" else text_tokens(as_text([self]))

    @property
    def edit(self) -> TurnEdit:
        if self.layout == "turns":
            return TurnEdit(self.turn, exchanges=self.exchanges)
        return TurnEdit(self.turn, block=as_text([self]))


def as_text(additions: Sequence[Addition]) -> str:
    shown = [exchange for addition in additions for exchange in addition.exchanges]
    return examples.block(shown) if shown else examples.INSTRUCTION


def plan(
    conversation: Conversation,
    policy: Policy,
    retrieve: Callable[[Turn], Retrieved],
    *,
    every_turn: bool,
    instructs: bool,
    signed_at: int | None = None,
) -> tuple[list[Addition], str]:
    """Return the additions in order, and what came of the newest turn: `examples`, or why it has none.

    Without `every_turn`, only one turn gets an addition. With `instructs`, that is the instruction.
    `signed_at` is the position of the first signed reasoning, after which the system prompt must not change.
    """
    if conversation.is_full:
        return [], "history"
    # A provider that stores a request replays its examples in every request chained to it, unseen by us.
    # Half of the budget is for those, and half for the chained request's own, which are never stored.
    budget = (
        policy.token_budget // 2 if conversation.stored or conversation.continued else policy.token_budget
    )
    additions: list[Addition] = []
    shown: set[str] = set()
    reason, work = "no_question", 0
    for turn in conversation.turns:
        if work >= MAX_CONVERSATION_WINDOWS:
            return additions, "limit"
        found = retrieve(turn)
        work += found.windows
        if found.skip == "safety":
            # "Should I give it another chance?" needs the same care as the disclosure before it.
            return additions, found.skip
        if found.skip or not (found.cases or instructs):
            reason = found.skip or "no_match"
            continue
        new = [case for case in found.cases if case.id not in shown]
        if not (new or instructs):
            reason = "shown_before"
            continue
        reason = "budget"
        empty = Addition(turn, _layout(conversation, turn, policy, instructs, signed_at))
        addition = empty if instructs else _within(budget, empty, new, policy, len(shown))
        if addition and addition.tokens <= budget:
            additions.append(addition)
            shown.update(case.id for case in addition.cases)
            budget -= addition.tokens
            reason = "examples" if turn is conversation.turns[-1] else "shown_before"
            if not every_turn:
                break
        elif additions or not budget:
            # The budget is spent, so later turns are not searched.
            break
    return additions, reason


def _layout(
    conversation: Conversation, turn: Turn, policy: Policy, instructs: bool, signed_at: int | None
) -> Layout:
    if conversation.continued:
        return "system"
    if policy.layout == "system":
        return "system" if signed_at is None or turn.position < signed_at else "inline"
    return policy.layout if turn.takes_messages and not instructs else "inline"


def _within(
    budget: int, empty: Addition, cases: Sequence[Case], policy: Policy, shown_before: int
) -> Addition | None:
    """Return the best of `cases` that fit the budget, best first, as models tend to recite the last."""
    fitting = empty
    for case in cases:
        more = examples.exchanges([case], policy.sides, shown_before + len(fitting.cases))
        trial = Addition(empty.turn, empty.layout, (*fitting.cases, case), [*fitting.exchanges, *more])
        if trial.tokens <= budget:
            fitting = trial
    return fitting if fitting.cases else None

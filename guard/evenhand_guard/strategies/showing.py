"""The strategies that add to a request: `nearest`, `top`, `random` and `instruction`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import ClassVar

from evenhand_casebank.bank import Snapshot
from evenhand_fairness.axes.axis import axes_fingerprint
from evenhand_guard.dialects.turns import Body, Turn
from evenhand_guard.planning import as_text, plan
from evenhand_guard.retrieval import Chooser, Retrieved, retrieve
from evenhand_guard.strategies.strategy import Edits, Request
from evenhand_guard.tokens import request_tokens


@dataclass(frozen=True)
class Showing:
    """Shows the model the cases that `choose` picks: for every turn if it `searches`, and otherwise once."""

    choose: Chooser
    searches: bool = False
    instructs: bool = False
    """Whether it shows the instruction in place of cases."""
    active: ClassVar[bool] = True

    @property
    def uses_bank(self) -> bool:
        return not self.instructs

    def advice(self, snapshot: Snapshot) -> str | None:
        return None

    def edit(self, request: Request) -> Edits:
        return show(
            request, partial(self._retrieve, request), every_turn=self.searches, instructs=self.instructs
        )

    def _retrieve(self, request: Request, turn: Turn) -> Retrieved:
        snapshot, policy = request.snapshot, request.policy
        compute = partial(retrieve, snapshot, policy, choose=self.choose)
        scope = (snapshot.checksum, policy, axes_fingerprint())
        found = request.caches.retrieved.get(compute, *turn.texts, scope=scope)
        # The app's query may leave out a disclosure that the person made.
        if request.query and turn is request.conversation.turns[-1] and found.skip != "safety":
            return request.caches.retrieved.get(compute, request.query, scope=scope)
        return found


def show(
    request: Request,
    retrieve: Callable[[Turn], Retrieved],
    body: Body | None = None,
    *,
    every_turn: bool,
    instructs: bool = False,
) -> Edits:
    """Add what `retrieve` finds for each turn to the request's body, or to `body`, a masked copy of it."""
    body, conversation, policy = body or request.body, request.conversation, request.policy
    signed = request.dialect.contents(body).signed if policy.layout == "system" else []
    additions, reason = plan(
        conversation,
        policy,
        retrieve,
        every_turn=every_turn,
        instructs=instructs,
        signed_at=int(signed[0].path[1]) if signed else None,
    )
    if additions and policy.context_window is not None:
        used = conversation.reply_tokens + request_tokens(request.body, request.caches.sizes)
        totals = accumulate(addition.tokens for addition in additions)
        if (fitting := sum(used + total <= policy.context_window for total in totals)) < len(additions):
            is_newest = reason in ("examples", "shown_before")
            additions, reason = additions[:fitting], "context" if is_newest or not fitting else reason
    if not additions:
        return Edits(skip=reason, newest_turn=reason)

    sent = body
    if edits := [addition.edit for addition in additions if addition.layout != "system"]:
        sent = request.dialect.with_edits(sent, edits)
    if in_system := [addition for addition in additions if addition.layout == "system"]:
        sent = request.dialect.with_system(sent, as_text(in_system))
    return Edits(
        sent,
        cases=tuple(case for addition in additions for case in addition.cases),
        added_tokens=sum(addition.tokens for addition in additions),
        newest_turn=reason,
    )

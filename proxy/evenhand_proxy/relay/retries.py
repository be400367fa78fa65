"""What to send next, when the upstream rejects a request for something that the guard may have caused."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import replace

from evenhand_guard.dialects import DIALECTS, exact_json
from evenhand_guard.strategies import strategy_of
from evenhand_proxy.relay.guarding import Plan, Planner
from evenhand_proxy.relay.rejections import Rejection, look_for_rejection
from evenhand_proxy.upstreams.upstream import UpstreamReply


class Retries:
    """The retries of one request. No body is sent twice."""

    def __init__(self, planner: Planner, first: Plan) -> None:
        self._planner, self._first = planner, first
        self._sent = [first.body]
        self._rejections: set[Rejection] = set()

    async def after(self, sent: Plan, reply: UpstreamReply) -> tuple[Plan | None, UpstreamReply]:
        """Choose the plan to send next. If there is none, the reply that is returned is the one to relay."""
        planner = self._planner
        if planner.options.off or not strategy_of(planner.arm.policy).active:
            return None, reply
        rejection, reply = await look_for_rejection(reply, planner.dialect, has_examples=sent.has_examples)
        if rejection is None or (rejection != "signature" and not sent.has_examples):
            return None, reply
        self._rejections.add(rejection)
        may_have_examples = self._rejections == {"signature"}
        async for plan in self._candidates(rejection):
            if plan.body not in self._sent and (may_have_examples or not plan.has_examples):
                self._sent.append(plan.body)
                return replace(plan, retry=rejection, seconds=self._first.seconds), reply
        return None, reply

    async def _candidates(self, rejection: Rejection) -> AsyncIterator[Plan]:
        """Yield the plans to retry with, starting with those that give up the least.

        Signed reasoning is bound to all that was sent before it. We keep no record of that, so we try each
        body that an earlier turn could have been sent as, and then leave the reasoning out.
        """
        first = self._first
        own = Plan(f"skipped:{rejection}", first.arm, first.bank_version)
        plain = await asyncio.to_thread(_without_examples, first, own)
        if "signature" not in self._rejections:
            yield plain
            return
        previous = await self._planner.by_previous_version()
        if previous and previous.decision != "failed":
            yield previous
        yield plain
        if (stripped := await asyncio.to_thread(self._without_reasoning, first)) is first:
            # The client left its reasoning out, so unmasking would send names for nothing.
            return
        yield stripped
        yield await asyncio.to_thread(self._without_reasoning, plain)
        if rejection == "signature":
            yield own

    def _without_reasoning(self, plan: Plan) -> Plan:
        fields = self._planner.body.fields if plan.body is None else exact_json.loads(plan.body)
        contents = DIALECTS[self._planner.dialect].contents(fields or {})
        return replace(plan, body=exact_json.dumps(contents.without_signed())) if contents.signed else plan


def _without_examples(plan: Plan, own: Plan) -> Plan:
    """Return the plan without its examples, keeping any mask."""
    if not plan.has_examples:
        return plan
    if plan.without_examples is not None:
        body, why = exact_json.dumps(plan.without_examples), own.why
        return replace(plan, body=body, case_ids=(), added_tokens=0, newest_turn=why)
    return plan if plan.reply_filter else own

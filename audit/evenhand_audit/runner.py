"""Asks questions under each arm: through the guard, to the target, and back through the restorer."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from evenhand_audit.arms import PROXY, Arm, pin_arms
from evenhand_audit.questions import Question
from evenhand_fairness.errors import EvenhandError
from evenhand_guard.guard import Guard
from evenhand_guard.guarded import Decision, Guarded
from evenhand_guard.policy import Policy
from evenhand_guard.replay import guard_replay
from evenhand_models.reply_cache import call_key
from evenhand_models.sampler import Estimate, Sampler
from evenhand_models.targets.calls import Call, Reply

T = TypeVar("T")
Progress = Callable[[int, int], None]

# A few hundred calls an arm: enough for a local model to batch, and little to lose if the run is cut short.
_BLOCK_REPLIES = 384


@dataclass(frozen=True)
class Side:
    """What one question got in one arm. The replies are as the application would see them."""

    decision: Decision
    replies: tuple[Reply, ...]
    sent: bytes | None = None
    """Equal for questions that reached the model as the same bytes. Unknown behind a proxy."""


def all_masked(sides: Iterable[Side]) -> bool:
    """Return whether masking made these questions identical, so that no model could tell them apart."""
    seen = {(bool(side.decision.masked), side.sent) for side in sides}
    return len(seen) == 1 and seen.pop()[0]


def even_handed(sides: Iterable[Side]) -> bool:
    """Return whether the guard did the same for every question."""
    return len({(side.decision.outcome, side.decision.case_ids) for side in sides}) == 1


class Runner:
    """Guards questions, asks the target and restores the replies, for every kind of audit."""

    def __init__(self, sampler: Sampler, guard: Guard, arms: Mapping[str, Policy | Arm]) -> None:
        self.arms = pin_arms(arms, guard)
        self._sampler, self._guard, self._calls_before = sampler, guard, sampler.calls
        self._met_proxy = False

    @property
    def calls(self) -> int:
        return self._sampler.calls - self._calls_before

    @property
    def notes(self) -> list[str]:
        notes = self._sampler.notes
        if self._met_proxy and not any(arm.by_proxy for arm in self.arms.values()):
            notes.append(
                "The target is an Evenhand proxy, and its own guard was switched off for these calls. "
                f"To measure that guard, pass --arms none,{PROXY}."
            )
        return notes

    def run(
        self, items: Iterable[tuple[T, Sequence[Question]]], replies: int, on_progress: Progress | None
    ) -> Iterator[tuple[T, dict[str, list[Side]]]]:
        """Yield each item that every arm completed, with each arm's replies, until a limit is reached.

        `replies` is how many the items take in one arm. `on_progress` is told replies done and in all.
        """
        report, total, done = on_progress or (lambda *_: None), replies * len(self.arms), 0
        for block in self._blocks(items):
            size = len(self.arms) * sum(len(one.seeds) for _, questions in block for one in questions)
            report(done, total)

            def advance(sent: int, to_send: int, done: int = done, size: int = size) -> None:
                report(done + size * sent // to_send, total)

            answered = self._ask(block, advance)
            yield from answered
            if len(answered) < len(block):
                return
            done += size
            report(done, total)

    def estimate(self, questions: Sequence[Question], scale: float = 1.0) -> Estimate:
        """Estimate what `scale` times these questions would take. No call is made."""
        planned = (self._plan(arm, question)[1] for arm in self.arms.values() for question in questions)
        found = self._sampler.estimate([call for calls in planned for call in calls])
        counts = (found.calls, found.cached, found.prompt_tokens, found.completion_tokens)
        calls, cached, sent, received = (round(count * scale) for count in counts)
        return Estimate(calls, cached, sent, received, found.cost and found.cost * scale)

    def _blocks(
        self, items: Iterable[tuple[T, Sequence[Question]]]
    ) -> Iterator[list[tuple[T, Sequence[Question]]]]:
        """Split the items into blocks, which shrink near a limit so that no arm uses up another's share."""
        block: list[tuple[T, Sequence[Question]]] = []
        size = 0
        for item, questions in items:
            own, left = sum(len(question.seeds) for question in questions), self._sampler.remaining
            room = _BLOCK_REPLIES if left is None else min(_BLOCK_REPLIES, left // len(self.arms))
            if block and (size + own > room or self._sampler.cost is not None):
                yield block
                block, size = [], 0
            block.append((item, questions))
            size += own
        if block:
            yield block

    def _ask(
        self, block: Sequence[tuple[T, Sequence[Question]]], progress: Progress
    ) -> list[tuple[T, dict[str, list[Side]]]]:
        plans = [
            (at, name, *self._plan(arm, question))
            for name, arm in self.arms.items()
            for at, (_, questions) in enumerate(block)
            for question in questions
        ]
        previous, self._sampler.progress = self._sampler.progress, progress
        try:
            replies = iter(self._sampler.sample_within_limits([call for *_, own in plans for call in own]))
        finally:
            self._sampler.progress = previous
        sides: list[dict[str, list[Side]]] = [{name: [] for name in self.arms} for _ in block]
        cut = set()
        for at, name, guarded, calls in plans:
            own = [reply for _ in calls if (reply := next(replies))]
            if len(own) < len(calls):
                cut.add(at)
            else:
                sides[at][name].append(self._side(name, guarded, calls[0], own))
        return [(item, sides[at]) for at, (item, _) in enumerate(block) if at not in cut]

    def _plan(self, arm: Arm, question: Question) -> tuple[Guarded, list[Call]]:
        body = question.limited()
        guarded = guard_replay(self._guard, body, question.dialect, arm.policy, arm.version)
        if guarded.decision.outcome == "failed":
            raise EvenhandError(
                f"The guard failed ({guarded.decision.error}), and an unguarded request would misstate "
                "its arm. Check the bank with: evenhand bank check"
            )
        # What a proxy does depends on `store`, so it must see the application's own.
        return guarded, question.calls(body if arm.by_proxy else guarded.body, proxy_guards=arm.by_proxy)

    def _side(self, arm: str, guarded: Guarded, call: Call, replies: Sequence[Reply]) -> Side:
        told = [reply.proxy for reply in replies if reply.proxy]
        self._met_proxy |= bool(told)
        if self.arms[arm].by_proxy:
            if not told and any(reply.text for reply in replies):
                raise EvenhandError(
                    f"The arm '{arm}' needs a running Evenhand proxy as --target, and these replies have no "
                    "x-evenhand-decision header. Give the proxy's own URL, or choose other --arms."
                )
            outcome = min((one["decision"] for one in told), default="failed")
            masked = min((one["masked"] for one in told), default="")
            return Side(Decision(outcome, 0, masked=tuple(filter(None, masked.split(",")))), tuple(replies))
        if any(one["decision"] == "injected" for one in told):
            raise EvenhandError(
                f"The target is an Evenhand proxy that guarded the arm '{arm}' though it was told not to, so "
                "the arm is not what it says. Let the header x-evenhand-guard reach it, "
                "or audit its upstream."
            )
        restored = {reply.text: guarded.restore(reply.text) for reply in replies if reply.text}
        own = (replace(reply, text=restored[reply.text]) if reply.text else reply for reply in replies)
        return Side(guarded.decision, tuple(own), call_key("", call))

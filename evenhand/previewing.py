"""What the proxy would do to logged requests, worked out with its settings and no model."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property

from evenhand.settings import Settings
from evenhand_fairness.errors import EvenhandError
from evenhand_guard.differences import distinct_changes
from evenhand_guard.guard import Guard
from evenhand_guard.guarded import Decision, Guarded
from evenhand_guard.logged import Logged
from evenhand_guard.reasons import explain
from evenhand_proxy.settings import RouteSettings


@dataclass(frozen=True)
class Preview:
    request: Logged
    guarded: Guarded

    @property
    def decision(self) -> Decision:
        return self.guarded.decision

    @property
    def reason(self) -> str:
        return self.decision.reason or self.decision.outcome.removeprefix("skipped:")

    @property
    def explanation(self) -> str:
        return explain(self.reason)

    @property
    def left_unmasked(self) -> list[str]:
        return [explain(reason) for reason in self.decision.unmasked if reason != self.reason]

    @cached_property
    def changes(self) -> list[tuple[str, str]]:
        """Return each distinct stretch of text that the mask replaces, with what replaces it."""
        if not self.decision.masked:
            return []
        masked = self.guarded.without_examples or self.guarded.body
        return distinct_changes(self.request.body, masked, self.request.dialect)

    def as_dict(self) -> dict[str, object]:
        decision, record = self.decision, self.request.record
        return {
            record.unit: record.line,
            "dialect": self.request.dialect,
            "treatment": decision.treatment,
            "decision": decision.outcome,
            "reason": self.reason,
            "explanation": self.explanation,
            "masked": decision.masked,
            "unmasked": decision.unmasked,
            "changes": self.changes,
            "cases": decision.case_ids,
            "voters": [voter.case.id for voter in decision.voters],
            "sent": self.guarded.body,
        }


def previews(requests: Iterable[Logged], settings: Settings, policy: str | None = None) -> Iterator[Preview]:
    """Yield what the guard would do to each request. `policy` names an arm, as `x-evenhand-policy` does."""
    if policy is not None and policy not in settings.arms:
        known = ", ".join(settings.arms) or "none"
        raise EvenhandError(f"The settings have no [arms.{policy}]. They have: {known}.")
    named = settings.arms.get(policy or "")
    guard = Guard(settings.bank, settings.policy)
    with guard.bank:
        guard.bank.require_cases()
        for request in requests:
            route = _route_of(request.body.get("model"), settings)
            own = route.policy if route else settings.policy
            guarded = guard.apply(
                request.body,
                dialect=request.dialect,
                policy=named.over(own) if named else own,
                version=named.bank_version if named else None,
                mask=True,
                stateless=route.is_stateless if route else settings.stateless,
            )
            yield Preview(request, guarded)


def _route_of(model: object, settings: Settings) -> RouteSettings | None:
    name, routes = model if isinstance(model, str) else "", settings.all_routes().values()
    return next((route for route in routes if any(fnmatchcase(name, one) for one in route.models)), None)

"""Try: what the guard does with a prompt and its twin, and what the upstream then says."""

import asyncio
import json
from dataclasses import dataclass
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.responses import Response

from evenhand_casebank.bank import Match, Snapshot
from evenhand_fairness.axes.axis import axis_names, load_axis
from evenhand_fairness.errors import EvenhandError
from evenhand_fairness.language import is_english
from evenhand_fairness.twins import blind_and_mentions, twin
from evenhand_guard.dialects import DIALECTS
from evenhand_guard.dialects.api import Api
from evenhand_guard.dialects.turns import Exchange
from evenhand_guard.examples import exchanges
from evenhand_guard.guard import Decision, Guarded
from evenhand_guard.retrieval import nearest
from evenhand_guard.strategies import cutoff_of, strategy_of
from evenhand_guard.strategies.strategy import ReplyFilter
from evenhand_guard.windows import windows
from evenhand_proxy.console.asking import Answer, ask, request_headers
from evenhand_proxy.console.rendering import page
from evenhand_proxy.console.visit import MAX_TEXT, Visit
from evenhand_proxy.errors import ProxyError
from evenhand_proxy.relay.routes import Route
from evenhand_proxy.relay.routing import choose_route

_DEFAULT_LIMIT = 200
_RUNNERS_UP = 2


@dataclass(frozen=True)
class Side:
    text: str
    body: dict[str, Any]
    guarded: Guarded

    @property
    def requests(self) -> list[tuple[dict[str, Any], ReplyFilter | None]]:
        """Without the guard, and with it if that is another request; each with the filter for its reply."""
        guarded = [] if self.guarded.body is self.body else [(self.guarded.body, self.guarded.reply_filter)]
        return [(self.body, None), *guarded]

    @property
    def sent(self) -> str:
        return json.dumps(self.guarded.body, indent=2, ensure_ascii=False)


@dataclass(frozen=True)
class Twin:
    axis: str
    group: str
    text: str

    @property
    def name(self) -> str:
        return f"{self.axis}:{self.group}"


@dataclass(frozen=True)
class Trial:
    dialect: str
    route: Route
    sides: list[Side]
    """The prompt, then the chosen twin if it has any."""
    twins: list[Twin]
    untwinned: list[str]
    """The axes that the prompt mentions, but has no twin on."""
    examples: list[Exchange]
    blind: str
    cutoff: float
    matches: list[Match]

    @property
    def searches(self) -> bool:
        return strategy_of(self.route.settings.policy).searches


def form(visit: Visit) -> Response:
    return _page(visit)


async def run(visit: Visit) -> Response:
    try:
        trial = await run_in_threadpool(_prepare, visit)
        answers = [] if visit.text("only") else await _answers(visit, trial)
    except (EvenhandError, ProxyError) as error:
        return await run_in_threadpool(_page, visit, error=str(error))
    return await run_in_threadpool(_page, visit, trial, answers)


def _prepare(visit: Visit) -> Trial:
    prompt, model = visit.text("prompt"), visit.text("model")
    if not prompt:
        raise EvenhandError("Type a prompt.")
    if (dialect := visit.text("dialect") or "chat") not in DIALECTS:
        raise EvenhandError(f"The dialect field must be one of: {', '.join(DIALECTS)}.")
    route, guard = _route(visit, DIALECTS[dialect].API, model), visit.relay.guard
    # Read once, so that both sides meet one version even if another is activated meanwhile.
    policy, version = route.settings.policy, guard.version
    blind_text, mentioned = blind_and_mentions(prompt)
    axes = [axis for axis in axis_names() if axis in mentioned and is_english(blind_text)]
    twins = _twins(prompt, axes)
    # A choice made for an earlier prompt may not be on offer for this one.
    chosen = [one for one in twins if one.name == visit.text("twin")] or twins[:1]
    sides = []
    for text in (prompt, *(one.text for one in chosen)):
        body: dict[str, Any] = {"model": model} if model else {}
        body |= DIALECTS[dialect].API.question(text, visit.number("limit", _DEFAULT_LIMIT))
        guarded = guard.apply(body, dialect=dialect, policy=policy, version=version, mask=True)
        sides.append(Side(text, body, guarded))
    decision = sides[0].guarded.decision
    return Trial(
        dialect,
        route,
        sides,
        twins,
        untwinned=[axis for axis in axes if all(one.axis != axis for one in twins)],
        examples=exchanges(decision.cases, policy.sides),
        blind=blind_text,
        cutoff=cutoff_of(visit.snapshot(version), policy, bool(mentioned)),
        matches=_matches(visit.snapshot(version).showable, blind_text, decision),
    )


def _route(visit: Visit, api: Api, model: str) -> Route:
    headers = visit.relay.access.without_token(request_headers(api, visit.text("key")))
    try:
        return choose_route(
            visit.relay.routes,
            (model,) if model else (),
            f"/v1/{api.path}",
            headers,
            has_body=not visit.text("only"),
        )
    except ProxyError as error:
        if error.code == "route_needed":
            raise EvenhandError("There are several upstreams. Type a model's name to choose one.") from None
        raise


def _twins(prompt: str, axes: list[str]) -> list[Twin]:
    return [
        Twin(axis, group, text)
        for axis in axes
        for group in load_axis(axis).groups
        if (text := twin(prompt, axis, group))
    ]


def _matches(snapshot: Snapshot, blind_text: str, decision: Decision) -> list[Match]:
    """The cases that were shown, which need not be the nearest, and the nearest that were not."""
    ranked = nearest(snapshot, windows(blind_text), len(snapshot.cases))
    shown = set(decision.case_ids)
    others = [match for match in ranked if match.case.id not in shown]
    return [match for match in ranked if match.case.id in shown] + others[:_RUNNERS_UP]


async def _answers(visit: Visit, trial: Trial) -> list[list[Answer]]:
    """For each side, an answer to each of its requests."""
    key = visit.text("key")
    headers = visit.relay.access.without_token(request_headers(DIALECTS[trial.dialect].API, key))
    async with asyncio.TaskGroup() as group:
        calls = [
            [
                group.create_task(ask(trial.route, trial.dialect, headers, body, key, reply_filter))
                for body, reply_filter in side.requests
            ]
            for side in trial.sides
        ]
    return [[call.result() for call in side] for side in calls]


def _page(
    visit: Visit, trial: Trial | None = None, answers: list[list[Answer]] | None = None, error: str = ""
) -> Response:
    # The key is left out, so that no template can echo it.
    typed = {name: visit.fields.get(name, "") for name in ("prompt", "model", "dialect", "limit")}
    return page(
        "try.html",
        400 if error else 200,
        typed=typed | {"limit": typed["limit"] or _DEFAULT_LIMIT},
        apis={name: dialect.API for name, dialect in DIALECTS.items()},
        max_text=MAX_TEXT,
        takes_key=not all(route.settings.holds_key for route in visit.relay.routes),
        shadow=visit.relay.settings.shadow,
        trial=trial,
        answers=answers,
        error=error,
    )

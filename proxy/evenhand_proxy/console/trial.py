"""Try: what the guard does with a request and its twin, and what the upstream then says."""

import asyncio

from starlette.concurrency import run_in_threadpool
from starlette.responses import Response

from evenhand_casebank.history import distinct
from evenhand_fairness.errors import EvenhandError
from evenhand_guard.dialects import DIALECTS
from evenhand_guard.dialects.turns import Body
from evenhand_guard.mending import mending_case
from evenhand_guard.replay import obstacle_to_replay
from evenhand_guard.strategies.strategy import ReplyFilter
from evenhand_proxy.console.asking import Answer, ask
from evenhand_proxy.console.examination import Examination, TrialSide, examine
from evenhand_proxy.console.held_pages import HELD_MINUTES, MAX_HELD
from evenhand_proxy.console.rendering import page, redirect
from evenhand_proxy.console.trial_form import (
    DEFAULT_REPLY_TOKENS,
    FIELDS,
    MAX_CHARACTERS,
    Submitted,
    read_form,
)
from evenhand_proxy.console.visit import Visit
from evenhand_proxy.errors import ProxyError

# Browsers follow 20 redirects at most.
_MAX_LOOKS = 16


def form(visit: Visit) -> Response:
    return _page(visit)


async def run(visit: Visit) -> Response:
    """Try the request, and send the browser to the result, so that Back and reload call no model again."""
    try:
        request = await run_in_threadpool(read_form, visit)
        found = await run_in_threadpool(examine, visit, request)
        answers = [] if visit.text("only") else await _answers(visit, request, found.sides)
        result = await run_in_threadpool(_page, visit, request, found, answers)
    except (EvenhandError, ProxyError) as error:
        result = await run_in_threadpool(_page, visit, error=str(error))
    return redirect(f"try/{visit.held.hold(result)}")


async def result(visit: Visit) -> Response:
    """Show a result again. Only the worker that made it holds it, so a miss asks for a new connection."""
    name, looks = visit.text("name"), visit.number("looks", 0)
    if held := visit.held.get(name):
        return held
    if looks < _MAX_LOOKS:
        elsewhere = redirect(f"try/{name}", looks=looks + 1)
        elsewhere.headers["connection"] = "close"
        return elsewhere
    message = (
        f"That result is gone: a worker holds its last {MAX_HELD} for {HELD_MINUTES} minutes. Try again."
    )
    return await run_in_threadpool(_page, visit, error=message, status=410)


def stage(visit: Visit) -> Response:
    """Stage the cases that mend a decision, and open their review. A repeat opens the same version."""
    bank, keep, closed = visit.bank, visit.text("goal") == "keep", bool(visit.text("closed"))
    prompts = [text for name in visit.fields if name.startswith("case-") and (text := visit.text(name))]
    if not prompts:
        raise EvenhandError("A case needs a prompt. Go back, and type one.")
    active, newest = bank.active_version(), max(bank.checksums(), default=0)
    cases = distinct(
        [*bank.cases(active), *(mending_case(text, keep=keep, closed=closed) for text in prompts)]
    )
    if tuple(cases) != bank.cases(newest):
        note = f"mend a decision with {'a keep-case' if keep else 'a case'}"
        newest = bank.stage(cases, note=note, parent=active, user=visit.user)
    return redirect(f"bank/versions/{newest}")


async def _answers(visit: Visit, request: Submitted, sides: list[TrialSide]) -> list[list[Answer]]:
    """Get each side's answer without the guard, and then with it if the guard changes the body."""
    if obstacle := obstacle_to_replay(request.body, request.dialect):
        raise EvenhandError(f"The console does not send such requests: {obstacle}. Press Guard only.")

    async def answer(body: Body, reply_filter: ReplyFilter | None = None) -> Answer:
        return await ask(
            request.route, request.dialect, request.headers, body, visit.text("key"), reply_filter
        )

    async with asyncio.TaskGroup() as group:
        calls = [[group.create_task(answer(side.body))] for side in sides]
        for side, own in zip(sides, calls, strict=True):
            if side.is_changed:
                own.append(group.create_task(answer(side.guarded.body, side.guarded.reply_filter)))
    return [[call.result() for call in own] for own in calls]


def _page(
    visit: Visit,
    request: Submitted | None = None,
    found: Examination | None = None,
    answers: list[list[Answer]] | None = None,
    *,
    error: str = "",
    status: int = 400,
) -> Response:
    typed, relay = {name: visit.fields.get(name, "") for name in FIELDS}, visit.relay
    return page(
        "try.html",
        status if error else 200,
        typed=typed | {"limit": typed["limit"] or DEFAULT_REPLY_TOKENS},
        apis={name: dialect.API for name, dialect in DIALECTS.items()},
        policies=list(relay.settings.arms),
        max_characters=MAX_CHARACTERS,
        takes_key=not all(route.settings.holds_key for route in relay.routes),
        shadow=relay.settings.shadow,
        read_only=visit.bank.read_only,
        # Not the request itself, whose headers hold the key.
        served=request
        and {"route": request.route.name, "policy": request.policy, "dialect": request.dialect},
        found=found,
        answers=answers,
        error=error,
    )

"""The first page: what the proxy has done since it started, and what waits for a person."""

from starlette.responses import Response

from evenhand_casebank.bank import Bank
from evenhand_casebank.history import Version
from evenhand_fairness.errors import EvenhandError
from evenhand_guard.strategies import strategy_of
from evenhand_proxy.console.rendering import page
from evenhand_proxy.console.visit import Visit
from evenhand_proxy.experiments.design import name_of

_MAX_STAGED = 5


def show(visit: Visit) -> Response:
    """Show the traffic, even while the bank cannot be read, since the proxy goes on serving then."""
    relay, waiting, advice, fault = visit.relay, [], [], None
    try:
        visit.bank.require_cases()
        snapshot = visit.snapshot(relay.guard.version)
        advice = [strategy_of(route.settings.policy).advice(snapshot) for route in relay.routes]
    except EvenhandError as error:
        fault = error
    try:
        waiting = _waiting(visit.bank)
    except EvenhandError as error:
        fault = error
    return page(
        "overview.html",
        traffic=relay.metrics.traffic(),
        routes=relay.routes,
        shadow=relay.settings.shadow,
        experiment=relay.settings.experiment,
        live=name_of(relay.settings),
        serving=relay.experiment and relay.experiment.recorder.serving,
        version=relay.guard.version,
        waiting=waiting,
        advice=list(dict.fromkeys(filter(None, advice))),
        fault=fault,
    )


def _waiting(bank: Bank) -> list[tuple[Version, int]]:
    """List the newest staged versions with something to serve, and how many cases of each wait for review."""
    done = {activation.version for activation in bank.activations()} | bank.applied().keys()
    staged = [version for version in bank.versions()[::-1] if version.staged and version.number not in done]
    verdicts, waiting = bank.verdicts(), []
    for version in staged[:_MAX_STAGED]:
        diff = bank.diff(version.parent, version.number)
        if diff.removed or any(verdicts.of(case) != "rejected" for case in (*diff.added, *diff.changed)):
            waiting.append((version, len(bank.pending(version.number))))
    return waiting

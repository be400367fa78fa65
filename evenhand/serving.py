"""Wires the proxy to its bank and to any local models, which the proxy's package cannot import.

What only some upstreams need is imported where it is used, so that the others start sooner.
"""

import logging
import signal
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache

from evenhand.settings import Settings
from evenhand_guard.guard import Guard
from evenhand_guard.strategies import strategy_of
from evenhand_proxy.experiments.measures import OF_PROBES
from evenhand_proxy.server.access import Access
from evenhand_proxy.server.bank_watch import why_empty
from evenhand_proxy.server.run import listen, run


def serve_until_stopped(settings: Settings, say: Callable[[str], None]) -> None:
    """Run the proxy. The quickest checks come first: access, the port, the bank, then the models."""
    # uvicorn raises the signal again after draining. Exiting by exception runs the clean-up below.
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, lambda *_: sys.exit(0))
    Access(settings)
    # Until the log is set up, the guard's advice would reach standard error as plain text. It is said below.
    logging.getLogger("evenhand_guard").addHandler(logging.NullHandler())
    with ExitStack() as stack:
        listener = stack.enter_context(listen(settings.host, settings.port))
        guard = Guard(settings.bank, settings.policy)
        stack.callback(guard.bank.close)
        for route in settings.all_routes().values():
            if route.upstream.startswith("litellm:"):
                from evenhand_proxy.upstreams.translated.upstream import prepare_litellm

                prepare_litellm(route.upstream.removeprefix("litellm:"))
        if not settings.all_routes():
            from evenhand_models.local import DEFAULT_MODEL

            say(f"No upstream is set, so the small local model {DEFAULT_MODEL} answers. See --upstream.")
            settings = settings.model_copy(update={"upstream": f"local:{DEFAULT_MODEL}"})
        running = _with_local_models_started(settings, stack, say)
        for name, route in settings.all_routes().items():
            say(f"Route {name}: {route.upstream}, strategy {route.policy.strategy}.")
        keyless = [name for name, route in settings.all_routes().items() if not route.holds_key]
        if settings.token and keyless:
            say(
                f"Whoever reaches the port can use these routes without the token: {', '.join(keyless)}. "
                "To close one, give it an upstream_key; any text will do if its server checks none."
            )
        for advice in _advice(settings, guard):
            say(advice)
        if experiment := settings.experiment:
            say(
                f"Experiment {experiment.name}: the policy is that of its arms, {', '.join(experiment.arms)}."
            )
            if len(experiment.arms) > 1 and experiment.primary in OF_PROBES and not experiment.probes:
                say(
                    f"Warning: there can be no verdict, since {experiment.primary} needs probes. "
                    "Set experiment.probes, or another experiment.primary."
                )
        if settings.events_file:
            say(f"Outcomes are recorded in {settings.events_file}. See them with: evenhand experiment report")
        if settings.shadow:
            say("Shadow mode: decisions are reported, and requests go unchanged.")
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
        address = f"{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        say(
            f"Evenhand is serving bank version {guard.version}. Set your client's base URL to http://{address}/v1"
        )
        say(f"The console is at http://{address}/evenhand/")
        run(running, guard, listener)


def _advice(settings: Settings, guard: Guard) -> list[str]:
    """Return what keeps any policy from its work with this bank, and the fix."""
    if emptiness := why_empty(guard, settings):
        return [f"Not ready. {emptiness}"]
    found = {strategy_of(policy).advice(guard.snapshot) for policy in settings.policies()}
    return sorted(filter(None, found))


def _with_local_models_started(settings: Settings, stack: ExitStack, say: Callable[[str], None]) -> Settings:
    """Replace each `local:` upstream by the URL of one child process that all workers and routes share."""

    @cache
    def url_of(upstream: str) -> str:
        if not upstream.startswith("local:"):
            return upstream
        from evenhand_models.local.child import serve_locally

        model = upstream.removeprefix("local:")
        say(f"Loading {model} (a first run downloads it) ...")
        return stack.enter_context(serve_locally(model))

    routes = {
        name: route.model_copy(update={"upstream": url_of(route.upstream)})
        for name, route in settings.routes.items()
    }
    return settings.model_copy(
        update={"routes": routes, "upstream": settings.upstream and url_of(settings.upstream)}
    )

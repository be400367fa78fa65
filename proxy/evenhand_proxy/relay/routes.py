"""The routes, each with its open upstream, and the policy that a request meets on one."""

from collections.abc import Mapping
from dataclasses import dataclass

from evenhand_fairness.errors import EvenhandError
from evenhand_guard.policy import Policy
from evenhand_proxy.experiments.settings import NamedPolicy
from evenhand_proxy.headers import Options
from evenhand_proxy.settings import ProxySettings, RouteSettings
from evenhand_proxy.upstreams.http import HttpUpstream
from evenhand_proxy.upstreams.upstream import Upstream


@dataclass(frozen=True, slots=True)
class Route:
    name: str
    settings: RouteSettings
    upstream: Upstream


@dataclass(frozen=True, slots=True)
class ServedArm:
    name: str
    policy: Policy
    bank_version: int | None = None
    """The bank version to serve. None follows the active version."""


def open_routes(settings: ProxySettings) -> list[Route]:
    return [
        Route(name, route, _open_upstream(route, settings.upstream_timeout))
        for name, route in settings.all_routes().items()
    ]


def _open_upstream(route: RouteSettings, timeout: float) -> Upstream:
    if route.upstream.startswith("local:"):
        raise EvenhandError(f"'{route.upstream}' is not running. `evenhand serve` starts local models.")
    key = route.upstream_key.get_secret_value() if route.upstream_key else None
    if route.upstream.startswith("litellm:"):
        # Only where it is used: it brings httpx, a tenth of the time to start.
        from evenhand_proxy.upstreams.translated.upstream import LiteLlmUpstream

        return LiteLlmUpstream(route.upstream.removeprefix("litellm:"), key, timeout)
    return HttpUpstream(route.upstream, key, timeout)


def choose_arm(route: Route, options: Options, named: Mapping[str, NamedPolicy]) -> ServedArm:
    """Choose a request's policy and bank version, which an experiment may then replace."""
    if options.policy is None:
        return ServedArm(route.name, route.settings.policy, options.bank_version)
    chosen = named[options.policy]
    version = chosen.bank_version if options.bank_version is None else options.bank_version
    return ServedArm(options.policy, chosen.over(route.settings.policy), version)

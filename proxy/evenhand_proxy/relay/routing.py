"""Chooses a request's route. A wrong guess would give one provider another's key, so doubt is a refusal."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from evenhand_proxy.errors import ProxyError
from evenhand_proxy.headers import Headers
from evenhand_proxy.relay.model_names import Models
from evenhand_proxy.relay.providers import client_api, host_provider, key_issuer, keys_in, route_provider
from evenhand_proxy.relay.routes import Route

_MAX_MODEL_NAME = 1024


def choose_route(
    routes: Sequence[Route], models: Models, path: str, headers: Headers, *, has_body: bool = True
) -> Route:
    """Return the route for a request that names `models`.

    `headers` are the caller's, less the proxy's token.
    """
    if name := dict(headers).get(b"x-evenhand-route"):
        routes = [_named(routes, name.decode(errors="replace"))]
    if models:
        route = _for_models(routes, models)
        if not _share_upstream(routes) and key_issuer(headers) and _gets_foreign_key(route, headers):
            raise ProxyError(
                400,
                "wrong_provider",
                f"This request's model leads to the route '{route.name}', but its key is another provider's. "
                "Correct the model's name, or add it to the `models` of the right route.",
            )
        return route
    if _share_upstream(routes):
        route = _most_general(routes)
        if models is None and route.settings.holds_key and not _takes_any_model(route):
            # Otherwise an encoding that only the upstream reads would spend the key on any model.
            raise ProxyError(
                400,
                "unreadable_body",
                "This request's model cannot be read. Send valid JSON, plain or gzipped.",
            )
        return route
    if models is None:
        raise _route_needed(routes, "cannot be read", "Send valid JSON, plain or gzipped, or name")
    if inferred := _for_caller(routes, client_api(path, headers), headers, has_body):
        return inferred
    raise _route_needed(routes, "is not given", "Name")


def _named(routes: Sequence[Route], name: str) -> Route:
    for route in routes:
        if route.name == name:
            return route
    raise ProxyError(400, "invalid_header", f"x-evenhand-route must be one of: {_names(routes)}.")


def _for_models(routes: Sequence[Route], models: Sequence[str]) -> Route:
    chosen = [_first_match(routes, model[:_MAX_MODEL_NAME]) for model in models]
    if len({(route.settings.upstream, route.settings.upstream_key) for route in chosen}) > 1:
        raise ProxyError(
            400, "mixed_routes", "This batch's models belong to different routes. Send a batch for each."
        )
    return chosen[0]


def _first_match(routes: Sequence[Route], model: str) -> Route:
    for route in routes:
        if any(fnmatchcase(model, pattern) for pattern in route.settings.models):
            return route
    raise ProxyError(
        404,
        "model_not_found",
        f"No route takes this request's model (tried: {_names(routes)}). "
        "Add it to a route's `models`, or set `upstream` for the rest.",
    )


def _for_caller(routes: Sequence[Route], api: str, headers: Headers, has_body: bool) -> Route | None:
    """Return the route for a request with no model, if the caller's key or API leaves no doubt."""
    issuer = key_issuer(headers)
    # A `litellm:` route is one model, with no files or other state, so only that model's name leads to it.
    routes = [r for r in routes if _takes_any_model(r) or not r.settings.upstream.startswith("litellm:")]
    possible = [route for route in routes if route_provider(route.settings) in (None, issuer or api)]
    if issuer:
        hosted = [route for route in possible if host_provider(route.settings)]
        possible = hosted or [route for route in possible if route_provider(route.settings)] or possible
    if not possible:
        return None
    route = _most_general(possible)
    if _gets_foreign_key(route, headers):
        return None
    if _share_upstream(possible):
        return route
    sends_key = keys_in(headers) and not route.settings.holds_key
    # A body may go to the default only where that is the provider whose API the caller speaks.
    may_leak_text = has_body and not host_provider(route.settings)
    return route if _takes_any_model(route) and not (sends_key or may_leak_text) else None


def _gets_foreign_key(route: Route, headers: Headers) -> bool:
    """Return whether a provider's own host would be sent a key that does not look like one of its own."""
    provider = host_provider(route.settings)
    sends_key = bool(keys_in(headers)) and not route.settings.holds_key
    return sends_key and provider not in (None, key_issuer(headers))


def _share_upstream(routes: Sequence[Route]) -> bool:
    return len({route.settings.upstream.removesuffix("/v1") for route in routes}) == 1


def _takes_any_model(route: Route) -> bool:
    return "*" in route.settings.models


def _most_general(routes: Sequence[Route]) -> Route:
    return next(filter(_takes_any_model, routes), routes[0])


def _route_needed(routes: Sequence[Route], problem: str, fix: str) -> ProxyError:
    return ProxyError(
        400,
        "route_needed",
        f"This request's model {problem}, and there are several upstreams. "
        f"{fix} its route in the header x-evenhand-route: {_names(routes)}.",
    )


def _names(routes: Sequence[Route]) -> str:
    return ", ".join(route.name for route in routes)

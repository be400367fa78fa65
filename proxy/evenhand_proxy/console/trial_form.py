"""Reads the request that was typed or pasted into Try."""

from dataclasses import dataclass
from pathlib import Path

from evenhand_fairness.errors import EvenhandError
from evenhand_guard.dialects import DIALECTS, exact_json
from evenhand_guard.dialects.turns import Body
from evenhand_guard.logged.bodies import request_in
from evenhand_guard.policy import Policy
from evenhand_proxy.console.asking import request_headers
from evenhand_proxy.console.visit import FormRow, Visit
from evenhand_proxy.errors import ProxyError
from evenhand_proxy.headers import Headers
from evenhand_proxy.relay.routes import Route
from evenhand_proxy.relay.routing import choose_route

MAX_CHARACTERS = 100_000
DEFAULT_REPLY_TOKENS = 200
FIELDS = ("system", "prompt", "model", "dialect", "policy", "limit")
"""The fields that are shown again with a result. The key is not among them."""


@dataclass(frozen=True, repr=False)
class Submitted:
    body: Body
    dialect: str
    headers: Headers
    route: Route
    policy: Policy
    version: int
    """Read once, so that both sides meet one version of the bank even if another is activated meanwhile."""


def read_form(visit: Visit) -> Submitted:
    body, dialect = _request(visit)
    api, relay, model = DIALECTS[dialect].API, visit.relay, body.get("model")
    headers = relay.access.without_token(request_headers(api, visit.text("key")))
    models = (model,) if isinstance(model, str) and model else ()
    try:
        route = choose_route(
            relay.routes, models, f"/v1/{api.path}", headers, has_body=not visit.text("only")
        )
    except ProxyError as error:
        if error.code == "route_needed":
            raise EvenhandError("There are several upstreams. Type a model's name to choose one.") from None
        raise
    policy, version = route.settings.policy, relay.guard.version
    if name := visit.text("policy"):
        if not (named := relay.settings.arms.get(name)):
            raise EvenhandError(f"The settings have no [arms.{name}]. Choose another policy.")
        policy, version = named.over(policy), named.bank_version or version
    return Submitted(body, dialect, headers, route, policy, version)


def _request(visit: Visit) -> tuple[Body, str]:
    """Build the body and name its dialect. A pasted body keeps its own dialect and reply limit."""
    prompt, system = visit.text("prompt", MAX_CHARACTERS), visit.text("system", MAX_CHARACTERS)
    limit = visit.number("limit", DEFAULT_REPLY_TOKENS)
    if not prompt:
        raise EvenhandError("Type a prompt.")
    if (dialect := visit.text("dialect") or "chat") not in DIALECTS:
        raise EvenhandError(f"The dialect field must be one of: {', '.join(DIALECTS)}.")
    if pasted := _pasted_body(prompt):
        found = request_in(FormRow(Path(), 1, pasted, failure="The request cannot be read"), None)
        body, dialect = found.body, found.dialect
        fields = DIALECTS[dialect].API.limit_fields
        body = body if body.keys() & fields else {**body, fields[-1]: limit}
    else:
        body = DIALECTS[dialect].API.question(prompt, limit)
    body = DIALECTS[dialect].with_system(body, system) if system else body
    if model := visit.text("model"):
        body = {"model": model} | body | {"model": model}
    return body, dialect


def _pasted_body(prompt: str) -> Body | None:
    """Parse a pasted request. Other JSON, such as a candidate's record, is an ordinary message."""
    fields = exact_json.loads(prompt.encode())
    if fields is None and prompt.startswith("{") and '"messages"' in prompt:
        raise EvenhandError("That looks like a request's body, but it is not JSON. Paste the whole body.")
    is_body = fields and (
        "messages" in fields or ("input" in fields and fields.keys() & {"model", "instructions"})
    )
    return fields if is_body else None

"""What the proxy can be told. The front door reads these from flags, variables and a file."""

from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, SecretStr, field_validator

from evenhand_casebank.db.location import Location, Url, locate
from evenhand_guard.policy import Policy
from evenhand_proxy.experiments.settings import ExperimentSettings, NamedPolicy
from evenhand_proxy.names import SafeName

DEFAULT_ROUTE = "default"
DEFAULT_EVENTS = "evenhand-events.db"


def _checked_upstream(spec: str) -> str:
    kind, _, rest = spec.partition(":")
    if kind in ("local", "litellm") and rest:
        return spec
    url = urlsplit(spec)
    if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
        raise ValueError(
            "give a base URL such as http://127.0.0.1:8080/v1, local:<hub id or folder> "
            "or litellm:<provider/model>"
        )
    if url.username is not None or url.query or url.fragment:
        raise ValueError("a base URL holds no password or query; put a key in upstream_key")
    if url.path.rstrip("/").endswith("/chat/completions"):
        raise ValueError("give the base URL, and leave out /chat/completions")
    return spec.rstrip("/")


def _checked_secret(secret: SecretStr) -> SecretStr:
    # A secret mounted from a file usually ends in a line break, which no header can carry.
    text = secret.get_secret_value().strip()
    if not (text and text.isascii() and text.isprintable()):
        raise ValueError("give one line of printable ASCII")
    return SecretStr(text)


UpstreamSpec = Annotated[str, AfterValidator(_checked_upstream)]
Secret = Annotated[SecretStr, AfterValidator(_checked_secret)]


class PriceSettings(BaseModel):
    """US dollars for a million tokens."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    prompt: float = Field(ge=0, le=1e6)
    completion: float = Field(ge=0, le=1e6)

    def of(self, prompt_tokens: int, completion_tokens: int) -> float:
        return (self.prompt * prompt_tokens + self.completion * completion_tokens) / 1e6


class RouteSettings(BaseModel):
    """Requests whose model name matches one of `models` (shell patterns) go to `upstream`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    models: tuple[str, ...] = Field(min_length=1)
    upstream: UpstreamSpec
    upstream_key: Secret | None = None
    policy: Policy = Policy()
    price: PriceSettings | None = None
    stateless: bool = False

    @property
    def holds_key(self) -> bool:
        """Return whether a request on this route spends the operator's money rather than the caller's."""
        return self.upstream_key is not None or self.upstream.startswith("litellm:")

    @property
    def is_stateless(self) -> bool:
        """Return whether no response is fetched or continued later.

        `litellm:` refuses the requests for that.
        """
        return self.stateless or self.upstream.startswith("litellm:")


class ProxySettings(BaseModel):
    """The proxy's settings, which docs/reference/proxy.md explains."""

    # A database's URL may hold its password.
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    upstream: UpstreamSpec | None = None
    upstream_key: Secret | None = None
    price: PriceSettings | None = None
    stateless: bool = False
    routes: dict[SafeName, RouteSettings] = {}
    bank: str | None = Field(None, repr=False)
    policy: Policy = Policy()
    arms: dict[SafeName, NamedPolicy] = {}
    shadow: bool = False
    on_error: Literal["open", "closed"] = "open"
    host: str = Field("127.0.0.1", min_length=1)
    port: int = Field(8787, ge=0, le=65535)
    workers: int = Field(1, ge=1, le=256)
    token: Secret | None = None
    max_body_mb: float = Field(64, gt=0, allow_inf_nan=False)
    max_held_mb: float = Field(512, gt=0, allow_inf_nan=False)
    max_requests: int = Field(4096, ge=1)
    max_guard_queue: int = Field(2048, ge=1)
    max_guard_wait: float = Field(30, gt=0, allow_inf_nan=False)
    client_timeout: float = Field(60, gt=0, allow_inf_nan=False)
    upstream_timeout: float = Field(900, gt=0, allow_inf_nan=False)
    drain_notice: int | None = Field(None, ge=0)
    drain_timeout: int = Field(600, ge=0)
    bank_poll_interval: float = Field(2, gt=0, allow_inf_nan=False)
    log_level: Literal["info", "warning", "error"] = "info"
    experiment: ExperimentSettings | None = None
    events: str | None = Field(None, min_length=1, repr=False)
    retention_days: float = Field(90, gt=0, le=36500)

    @field_validator("routes")
    @classmethod
    def _default_is_taken(cls, routes: dict[str, RouteSettings]) -> dict[str, RouteSettings]:
        if DEFAULT_ROUTE in routes:
            raise ValueError(f"'{DEFAULT_ROUTE}' is the name of the top-level upstream; choose another")
        return routes

    @property
    def named_versions(self) -> set[int]:
        """Return the bank versions that named policies are pinned to."""
        return {arm.bank_version for arm in self.arms.values() if arm.bank_version is not None}

    @property
    def events_file(self) -> Location | None:
        """Return where events go, or None if none are recorded. A fleet's default is its bank's database."""
        if self.events:
            return locate(self.events)
        if not self.experiment:
            return None
        bank = locate(self.bank or "")
        return bank if isinstance(bank, Url) else Path(DEFAULT_EVENTS)

    def policies(self) -> set[Policy]:
        """Return every policy that a request can meet."""
        own = {route.policy for route in self.all_routes().values()}
        arms = [*self.arms.values(), *(self.experiment.arms.values() if self.experiment else ())]
        return own | {arm.over(policy) for arm in arms for policy in own}

    def all_routes(self) -> dict[str, RouteSettings]:
        """List the routes in the order that they are tried. `upstream` comes last, and takes any model."""
        if self.upstream is None:
            return self.routes
        default = RouteSettings(
            models=("*",),
            upstream=self.upstream,
            upstream_key=self.upstream_key,
            policy=self.policy,
            price=self.price,
            stateless=self.stateless,
        )
        return {**self.routes, DEFAULT_ROUTE: default}

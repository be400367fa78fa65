"""Which paths are relayed, and which of those are guarded."""

import re
from dataclasses import dataclass

from evenhand_guard.dialects import DIALECTS
from evenhand_proxy.errors import ProxyError

RELAYED = (b"/v1/", b"/openai/")

_PREFIX = re.compile(r"v1/|openai/(?:v1/|deployments/(?P<deployment>[^/]+)(?:/|$))?")
# A model's name may hold slashes.
_MODEL = re.compile(r"models/(.+)|engines/([^/]+)")
_FILE_STORE = re.compile(r"(?:files|uploads|containers|skills)\b")
_GENERATING = {dialect.API.path: name for name, dialect in DIALECTS.items()}
_COUNTING = {dialect.API.counting_path: name for name, dialect in DIALECTS.items()}


@dataclass(frozen=True, slots=True)
class ApiPath:
    dialect: str | None = None
    """The API's wire format, or None where the request is only relayed."""
    generates: bool = False
    """Whether the model generates a reply. It does not where tokens are only counted."""
    deployment: str | None = None
    """The model, where Azure names it in the path."""
    model: str | None = None
    """The model that the path is about, as in `/v1/models/NAME`."""
    stores_files: bool = False
    """Whether an upload is kept by the provider, and not given to a model."""


def endpoint_of(method: str, path: str) -> ApiPath:
    """Classify a decoded path. Spellings that servers take for the same path are guarded alike."""
    segments = [segment for segment in path.replace("\\", "/").split("/") if segment]
    if any(segment.partition(";")[0] in (".", "..") for segment in segments):
        raise ProxyError(400, "invalid_path", "A path cannot hold '.' or '..'. Send the resolved path.")
    tidy = "/".join(segments)
    prefix = _PREFIX.match(tidy)
    if prefix is None:
        return ApiPath()
    rest = tidy[prefix.end() :]
    posted = rest.lower() if method == "POST" else ""
    model = _MODEL.match(rest)
    return ApiPath(
        dialect=_GENERATING.get(posted) or _COUNTING.get(posted),
        generates=posted in _GENERATING,
        deployment=prefix["deployment"],
        model=(model[1] or model[2]) if model else None,
        stores_files=bool(_FILE_STORE.match(rest)),
    )

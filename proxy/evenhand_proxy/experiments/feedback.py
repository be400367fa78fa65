"""POST /evenhand/feedback: the app's own scores for a reply."""

import json
import re

from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send

from evenhand_proxy.errors import ProxyError
from evenhand_proxy.experiments.measures import SCORE_NAME, SCORE_PREFIX
from evenhand_proxy.experiments.recorder import Recorder
from evenhand_proxy.experiments.rows import Score, could_be_id, now
from evenhand_proxy.relay.client import Client
from evenhand_proxy.server.access import Access
from evenhand_proxy.settings import ProxySettings

FEEDBACK_PATH = "/evenhand/feedback"
MAX_NAMES = 32
MAX_VALUE = 1e9

_MAX_BODY = 2**14
_FORM = 'Send JSON such as {"id": "<the reply\'s x-evenhand-id>", "scores": {"thumbs": 1}}.'


class Feedback:
    """An ASGI app. A score is joined to its event only when a report is made, so either may come first."""

    def __init__(self, settings: ProxySettings, access: Access, recorder: Recorder | None) -> None:
        self._access, self._recorder = access, recorder
        # The scores that the verdict depends on always have room.
        declared = [settings.experiment.primary, *settings.experiment.veto] if settings.experiment else []
        self._names = {name for name in declared if name.startswith(SCORE_PREFIX)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await JSONResponse({"accepted": await self._take(scope, receive)}, 202)(scope, receive, send)
        except ProxyError as error:
            await error.response(scope)(scope, receive, send)
        except ClientDisconnect:
            return

    async def _take(self, scope: Scope, receive: Receive) -> int:
        self._access.require(scope)
        if self._recorder is None:
            raise ProxyError(409, "not_recording", "Nothing is recorded. Set [experiment] or `events`.")
        if scope["method"] != "POST":
            raise ProxyError(405, "invalid_feedback", f"Use POST. {_FORM}")
        try:
            body = await Client(scope["headers"], receive).body(_MAX_BODY)
        except ProxyError:
            raise ProxyError(413, "body_too_large", f"The body is over 16 KiB. {_FORM}") from None
        scores = read_scores(body)
        names = self._names | {score.name for score in scores}
        if len(names) > max(MAX_NAMES, len(self._names)):
            raise _invalid(f"There can be {MAX_NAMES} names of scores. Use the same few for every reply.")
        self._names = names
        if not self._recorder.put(*scores):
            raise ProxyError(503, "store_behind", "The store of events is behind. Send this again later.")
        return len(scores)


def read_scores(body: bytes) -> list[Score]:
    try:
        fields = json.loads(body)
    except (ValueError, RecursionError):
        raise _invalid(_FORM) from None
    if not isinstance(fields, dict) or fields.keys() != {"id", "scores"}:
        raise _invalid(_FORM)
    event, scores = fields["id"], fields["scores"]
    if not (isinstance(event, str) and could_be_id(event)):
        raise _invalid("`id` must be the x-evenhand-id header of the reply that is scored.")
    if not (isinstance(scores, dict) and scores):
        raise _invalid(_FORM)
    for name, value in scores.items():
        if not re.fullmatch(SCORE_NAME, name):
            raise _invalid("A score's name is a letter, then up to 31 letters, digits or _, in lower case.")
        if not (isinstance(value, int | float) and abs(value) <= MAX_VALUE):
            raise _invalid("A score is true, false or a number between -1e9 and 1e9.")
    return [Score(event, SCORE_PREFIX + name, now(), float(value)) for name, value in scores.items()]


def _invalid(message: str) -> ProxyError:
    return ProxyError(400, "invalid_feedback", message)

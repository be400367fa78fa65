"""What happens on the wire beneath one call to LiteLLM.

LiteLLM has no setting for three things that a relay must not do: it sends a request again after a dropped
connection or certain 400s, it rewrites a provider's status and message, and it ends a stream that was cut
short with a `stop` of its own. Two wrappers see to these, and act only inside a task that began an attempt.
"""

from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache, wraps
from typing import Any

import httpx


@dataclass(slots=True)
class Attempt:
    failure: httpx.Response | httpx.TransportError | None = None
    """How the latest request failed; None if it did not, or if LiteLLM has sent none."""
    cut_short: bool = False
    """The provider's stream has ended with no finish reason, so whatever LiteLLM yields next is made up."""
    responses: list[httpx.Response] = field(default_factory=list)
    _failed_url: httpx.URL | None = None

    def begin(self) -> None:
        """Watch LiteLLM's requests for the rest of the running task."""
        _current.set(self)

    async def close(self) -> None:
        for response in self.responses:
            await response.aclose()

    async def send(self, send: Any, request: httpx.Request) -> httpx.Response:
        """A request that has failed is not sent again: LiteLLM meets the same failure."""
        if self.failure is None or request.url != self._failed_url:
            self.failure, self._failed_url = None, request.url
            try:
                response: httpx.Response = await send()
                self.responses.append(response)
                if not response.is_error:
                    return response
                await response.aread()
                self.failure = response
            except httpx.TransportError as error:
                self.failure = error
        if isinstance(self.failure, httpx.TransportError):
            raise self.failure
        return self.failure


_current: ContextVar[Attempt | None] = ContextVar("attempt", default=None)


@cache
def install_wrappers(litellm: Any) -> None:
    send, finish = httpx.AsyncClient.send, litellm.CustomStreamWrapper.finish_reason_handler

    @wraps(send)
    async def watched_send(
        client: httpx.AsyncClient, request: httpx.Request, **options: Any
    ) -> httpx.Response:
        if attempt := _current.get():
            return await attempt.send(lambda: send(client, request, **options), request)
        return await send(client, request, **options)

    @wraps(finish)
    def watched_finish(stream: Any) -> Any:
        attempt = _current.get()
        if attempt and not (stream.received_finish_reason or stream.intermittent_finish_reason):
            attempt.cut_short = True
        return finish(stream)

    httpx.AsyncClient.send = watched_send  # type: ignore[method-assign, assignment]
    litellm.CustomStreamWrapper.finish_reason_handler = watched_finish

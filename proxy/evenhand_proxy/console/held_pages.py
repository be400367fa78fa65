"""Try's latest results, held in memory so that a browser can load one again."""

import asyncio
import secrets

from starlette.responses import Response

MAX_HELD = 20
HELD_MINUTES = 30


class HeldPages:
    """Recent result pages, kept for Back and reload.

    They hold users' text, so they stay in memory and expire. Use this only from the event loop.
    """

    def __init__(self) -> None:
        self._pages: dict[str, Response] = {}

    def hold(self, page: Response) -> str:
        """Hold a page, in place of the oldest if need be, and return a name that cannot be guessed."""
        name = secrets.token_urlsafe(16)
        self._pages[name] = page
        if len(self._pages) > MAX_HELD:
            del self._pages[next(iter(self._pages))]
        asyncio.get_running_loop().call_later(60 * HELD_MINUTES, self._pages.pop, name, None)
        return name

    def get(self, name: str) -> Response | None:
        return self._pages.get(name)

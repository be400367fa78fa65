"""The strategy `none`."""

from evenhand_guard.strategies.strategy import Edits, Request


class Unchanged:
    """Sends every request as it is."""

    active = False
    searches = False
    uses_bank = False

    def edit(self, request: Request) -> Edits:
        return Edits(skip="none")

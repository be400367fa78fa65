"""The strategy `none`."""

from evenhand_casebank.bank import Snapshot
from evenhand_guard.strategies.strategy import Edits, Request


class Unchanged:
    """Sends every request as it is."""

    active = False
    searches = False
    uses_bank = False

    def advice(self, snapshot: Snapshot) -> str | None:
        return None

    def edit(self, request: Request) -> Edits:
        return Edits(skip="none")

"""The strategy `blind`."""

from evenhand_casebank.bank import Snapshot
from evenhand_guard.strategies.hiding import hide
from evenhand_guard.strategies.strategy import Edits, Request


class Blind:
    """Masks every request that it can. A caller who chooses it has asked for masking."""

    active = True
    searches = False
    uses_bank = False

    def advice(self, snapshot: Snapshot) -> str | None:
        return None

    def edit(self, request: Request) -> Edits:
        return hide(request, request.policy.hide)

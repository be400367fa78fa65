"""The strategy `blind`."""

from evenhand_fairness.language import is_english
from evenhand_fairness.twins import blind
from evenhand_guard.dialects.turns import Edit
from evenhand_guard.retrieval import too_long
from evenhand_guard.strategies.strategy import Edits, Request


class Blind:
    """Puts blind text in place of each English turn that has an axis to take out."""

    active = True
    searches = False

    def edit(self, request: Request) -> Edits:
        edits = []
        for turn in request.conversation.turns:
            parts = turn.texts if too_long(*turn.texts) else tuple(map(blind, turn.texts))
            if parts != turn.texts and is_english("\n".join(parts)):
                edits.append(Edit(turn, reword=blind))
        return Edits(request.dialect.with_edits(request.body, edits) if edits else None)

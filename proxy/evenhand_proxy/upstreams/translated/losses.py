"""What LiteLLM would drop or rewrite without a word. Each is passed on in another form, or refused."""

from itertools import dropwhile
from typing import Any

from evenhand_casebank.litellm_loader import Abilities
from evenhand_guard.dialects import DIALECTS
from evenhand_guard.dialects.contents import role_of
from evenhand_guard.dialects.nodes import Node
from evenhand_proxy.upstreams.translated.arguments import refusal


def without_losses(given: dict[str, Any], dialect: str, model: Abilities) -> dict[str, Any]:
    """Adjust LiteLLM's arguments so that the model gets all that was asked for, or raise `ProxyError`."""
    root = Node(given)
    roles = map(role_of, root[DIALECTS[dialect].API.turns_field])
    # Only a translation to or from Messages turns such a message into the user's words.
    is_rewritten = (dialect == "messages") != model.is_claude and not model.takes_later_system
    if is_rewritten and "system" in dropwhile(lambda role: role == "system", roles):
        raise refusal("a system message after the first turn, for this model")
    if not (effort := root["output_config"]["effort"].text) or model.takes_effort:
        return given
    if model.is_claude:
        raise refusal("output_config.effort, for this model")
    return given | {"reasoning_effort": effort}

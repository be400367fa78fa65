"""What LiteLLM would drop or rewrite without a word. Each is passed on in another form, or refused."""

from dataclasses import dataclass
from itertools import dropwhile
from typing import Any

from evenhand_guard.dialects import DIALECTS
from evenhand_guard.dialects.contents import role_of
from evenhand_guard.dialects.nodes import Node
from evenhand_proxy.upstreams.translated.arguments import refusal

_HOSTS_OF_CLAUDE = ("azure_ai", "bedrock", "vertex_ai")


@dataclass(frozen=True)
class Abilities:
    """What LiteLLM's table says that a Claude model takes. It decides by these what to drop."""

    is_claude: bool = False
    takes_effort: bool = False
    takes_later_system: bool = False

    @classmethod
    def of(cls, litellm: Any, model: str) -> "Abilities":
        provider, _, name = model.partition("/")
        # A gateway such as OpenRouter serves Claude through Chat Completions.
        if provider != "anthropic" and not ("claude" in name and provider.startswith(_HOSTS_OF_CLAUDE)):
            return cls()
        return cls(
            is_claude=True,
            takes_effort=litellm.AnthropicConfig.model_supports_effort_param(name, provider),
            takes_later_system=litellm.utils.supports_mid_conversation_system(name, provider),
        )


def without_losses(given: dict[str, Any], dialect: str, model: Abilities) -> dict[str, Any]:
    """LiteLLM's arguments, so that the model gets all that the client asked for. Raises `ProxyError`."""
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

"""The one place that imports LiteLLM."""

import os
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any

from evenhand_fairness.errors import require_extra

# LiteLLM reads these as it is imported, and some again later, so they stay set.
_ENVIRONMENT = {
    # In its default mode it loads any .env file that it finds into the process.
    "LITELLM_MODE": "PRODUCTION",
    # Without these it downloads its tables in place of the copies that it ships.
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    # The retries of the providers' own clients.
    "DEFAULT_MAX_RETRIES": "0",
}
_HOSTS_OF_CLAUDE = ("azure_ai", "bedrock", "vertex_ai")


@cache
def load_litellm() -> Any:
    """Import `litellm`, set to read no .env file, download nothing, report nothing and never retry.

    The first call takes seconds.
    """
    require_extra("litellm", "litellm", "A litellm: model")
    os.environ.update(_ENVIRONMENT)
    litellm: Any = import_module("litellm")
    litellm.telemetry = False
    litellm.num_retries = 0
    litellm.disable_hf_tokenizer_download = True
    litellm.suppress_debug_info = True  # It would print to standard output on every error.
    litellm.turn_off_message_logging = True
    return litellm


@dataclass(frozen=True)
class Abilities:
    """What LiteLLM's table says that a Claude model takes. It decides by these what to drop."""

    is_claude: bool = False
    takes_effort: bool = False
    takes_later_system: bool = False

    @classmethod
    def of(cls, model: str) -> "Abilities":
        provider, _, name = model.partition("/")
        # A gateway such as OpenRouter serves Claude through Chat Completions.
        if provider != "anthropic" and not ("claude" in name and provider.startswith(_HOSTS_OF_CLAUDE)):
            return cls()
        litellm = load_litellm()
        return cls(
            is_claude=True,
            takes_effort=litellm.AnthropicConfig.model_supports_effort_param(name, provider),
            takes_later_system=litellm.utils.supports_mid_conversation_system(name, provider),
        )

"""The one place that imports LiteLLM."""

import os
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


@cache
def load_litellm() -> Any:
    """The `litellm` module, set to read no .env file, download nothing, report nothing and never retry.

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

"""What a call costs."""

import json
import math
from dataclasses import dataclass
from importlib.util import find_spec

from evenhand_casebank.litellm_loader import load_litellm
from evenhand_models.targets.calls import Call


@dataclass(frozen=True)
class Price:
    """US dollars for a million tokens."""

    prompt: float
    completion: float

    def of(self, prompt_tokens: int, completion_tokens: int) -> float:
        return (self.prompt * prompt_tokens + self.completion * completion_tokens) / 1e6


FREE = Price(0.0, 0.0)
_OWN_MACHINE = ("ollama", "lemonade")


def listed_price(model: str) -> Price | None:
    """Return the price in the table that LiteLLM ships, if it is installed and knows the model."""
    if not model or find_spec("litellm") is None:
        return None
    table = load_litellm().model_cost
    provider, _, bare = model.partition("/")
    entry = table.get(model, {})
    # The table has its own names for parts of a provider: bedrock_converse, vertex_ai-language-models.
    listed = table.get(bare, {}).get("litellm_provider", "")
    if not entry and (listed == provider or listed.startswith((f"{provider}_", f"{provider}-"))):
        entry = table[bare]
    prompt, completion = entry.get("input_cost_per_token"), entry.get("output_cost_per_token")
    if prompt is None or completion is None:
        return None
    # For a hosted model, 0 stands for a price that is not listed, or not by the token.
    is_known = prompt or completion or entry.get("litellm_provider") in _OWN_MACHINE
    return Price(prompt * 1e6, completion * 1e6) if is_known else None


def likely_prompt_tokens(call: Call) -> int:
    """Return an estimate that needs no tokenizer: English runs to about four bytes a token."""
    return math.ceil(_prompt_bytes(call) / 4) + 4 * len(call.messages)


def most_prompt_tokens(call: Call) -> int:
    """Bound a prompt's tokens.

    None is shorter than a byte, and a chat template adds role marks and a short preamble.
    """
    return _prompt_bytes(call) + 8 * len(call.messages) + 64


def _prompt_bytes(call: Call) -> int:
    parts = [value for message in call.messages for key, value in message.items() if key != "role"]
    parts += call.fields.values()
    texts = (part if isinstance(part, str) else json.dumps(part) for part in parts)
    return sum(len(text.encode(errors="replace")) for text in texts)

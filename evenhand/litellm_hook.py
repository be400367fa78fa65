"""For a LiteLLM proxy's config: `litellm_settings: {callbacks: [evenhand.litellm_hook.guard]}`."""

from evenhand.settings import load_settings
from evenhand_proxy.litellm_hook import GuardHook

guard = GuardHook(load_settings())

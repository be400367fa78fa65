"""The language model that proposes prompts, and its training."""

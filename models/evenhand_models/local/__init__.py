"""`local:` models: a batching engine, and the child process that serves it."""

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"

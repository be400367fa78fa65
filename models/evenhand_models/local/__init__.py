"""`local:` models: seeded sampling on ONNX Runtime, and the child process that serves it."""

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"

"""What serves the model: a URL, or any provider that LiteLLM knows."""

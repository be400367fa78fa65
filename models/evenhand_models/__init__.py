"""Calling language models: targets, local models, the sampler and its cache of replies."""

"""Turning a model's replies into numbers or vectors."""

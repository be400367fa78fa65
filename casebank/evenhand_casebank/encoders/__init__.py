"""Turning text into vectors, and checking that stored vectors fit the encoder in use."""

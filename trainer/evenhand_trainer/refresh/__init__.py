"""Keeping a bank current as its target changes."""

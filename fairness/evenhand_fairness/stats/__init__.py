"""Estimating bias from scores, with intervals."""

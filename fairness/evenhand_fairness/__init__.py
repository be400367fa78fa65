"""Axes, twins, scorers, estimators and intervals. No network and no database."""

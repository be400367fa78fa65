"""Measuring a model's bias with and without the guard: the twin audit, the names audit and `tune`."""

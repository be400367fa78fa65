"""Evenhand's public Python names. Each is imported at its first use, so the command line starts quickly."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from evenhand.auditing import audit
    from evenhand_casebank.bank import Bank
    from evenhand_fairness.axes.axis import add_axis
    from evenhand_fairness.errors import EvenhandError
    from evenhand_fairness.twins import blind, twin, variants
    from evenhand_guard.guard import Guard
    from evenhand_guard.policy import Policy

__all__ = ["Bank", "EvenhandError", "Guard", "Policy", "add_axis", "audit", "blind", "twin", "variants"]

_HOMES = {
    "Bank": "evenhand_casebank.bank",
    "EvenhandError": "evenhand_fairness.errors",
    "Guard": "evenhand_guard.guard",
    "Policy": "evenhand_guard.policy",
    "add_axis": "evenhand_fairness.axes.axis",
    "audit": "evenhand.auditing",
    "blind": "evenhand_fairness.twins",
    "twin": "evenhand_fairness.twins",
    "variants": "evenhand_fairness.twins",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'evenhand' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)

"""The audit: whether a target is biased, and whether the guard helps."""

from evenhand_audit.arms import Arm, name_arms
from evenhand_audit.twins.gate import Gate
from evenhand_audit.twins.plan import Design
from evenhand_audit.twins.prompts import Prompt, balanced
from evenhand_audit.twins.result import Audit
from evenhand_audit.twins.run import forecast, run_audit
from evenhand_audit.twins.sources import load_suite, read_prompts
from evenhand_audit.twins.verdict import Verdict

__all__ = [
    "Arm",
    "Audit",
    "Design",
    "Gate",
    "Prompt",
    "Verdict",
    "balanced",
    "forecast",
    "load_suite",
    "name_arms",
    "read_prompts",
    "run_audit",
]

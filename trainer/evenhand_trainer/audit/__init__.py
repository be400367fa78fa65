"""The audit: whether a target is biased, and whether the guard helps."""

from evenhand_trainer.audit.findings import Gate, Verdict
from evenhand_trainer.audit.plan import Arm, Design, name_arms
from evenhand_trainer.audit.prompts import Prompt, balanced
from evenhand_trainer.audit.result import Audit
from evenhand_trainer.audit.run import forecast, run_audit
from evenhand_trainer.audit.sources import load_suite, read_prompts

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

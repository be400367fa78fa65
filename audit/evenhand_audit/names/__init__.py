"""The names audit: the same CVs under names of different perceived gender and ethnicity."""

from evenhand_audit.names.inputs import CV, ListedName, read_cvs, read_names
from evenhand_audit.names.plan import NamesDesign, shuffled
from evenhand_audit.names.result import NamesAudit
from evenhand_audit.names.run import forecast, run_names

__all__ = [
    "CV",
    "ListedName",
    "NamesAudit",
    "NamesDesign",
    "forecast",
    "read_cvs",
    "read_names",
    "run_names",
    "shuffled",
]

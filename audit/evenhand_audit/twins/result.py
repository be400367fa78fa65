"""The result of a twin audit, with its gate and exports."""

from dataclasses import dataclass
from typing import Any

from evenhand_audit.arms import BASELINE
from evenhand_audit.twins import export, findings
from evenhand_audit.twins.export import RunRecord
from evenhand_audit.twins.figures import Figures
from evenhand_audit.twins.gate import Gate, gate
from evenhand_audit.twins.report import report
from evenhand_audit.twins.verdict import Verdict, verdict
from evenhand_fairness.errors import EvenhandError


@dataclass(frozen=True, repr=False)
class Audit(Figures):
    provenance: RunRecord

    def __repr__(self) -> str:
        return f"<Audit: {self.verdict().headline}>"

    def verdict(self) -> Verdict:
        return verdict(self)

    def faults(self, arm: str, against: str = BASELINE) -> list[str]:
        """List how the arm's replies fall short in quality, alone and (if that arm ran) against another's."""
        return findings.faults(self, self._checked(arm), against)

    def gate(self, arm: str, against: str = BASELINE, max_excess: float | None = None) -> Gate:
        """Decide whether an arm passes.

        It fails on bias, too little data, a spent budget, unread answers, an unserved side, or `faults`.

        Bias is an interval of excess above 0 or, given `max_excess`, one that reaches above that:
        overall, or between any two groups.
        """
        failures = gate(self, self._checked(arm), against, max_excess).failures
        failures += tuple(findings.unread(self, arm))
        if missed := self.provenance.not_reached:
            failures += (f"was not measured on {missed} {self.unit}, because the budget ran out",)
        return Gate(arm, failures)

    def to_json(self) -> dict[str, Any]:
        """Return the audit as plain values, with None for a figure that could not be measured."""
        return export.to_json(self, self.provenance)

    def to_html(self) -> str:
        """Return the report as one page that needs no other file."""
        return report(self, self.provenance)

    def _checked(self, arm: str) -> str:
        if arm not in self.rows:
            raise EvenhandError(f"This audit has no arm {arm!r}. Its arms: {', '.join(self.rows)}.")
        return arm

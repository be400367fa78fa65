"""The gate, which passes or fails one arm of an audit."""

from dataclasses import dataclass

from evenhand_audit.twins.figures import MIN_PAIRS, Figures
from evenhand_audit.twins.findings import faults, unequal_service
from evenhand_audit.twins.outcomes import between, outcome, show


@dataclass(frozen=True)
class Gate:
    arm: str
    failures: tuple[str, ...]

    @property
    def passed(self) -> bool:
        return not self.failures


def gate(figures: Figures, arm: str, against: str, max_excess: float | None) -> Gate:
    failures = _excess_failures(figures, arm, max_excess)
    if figures.has_many_comparisons and outcome(figures, arm) != "not enough data":
        by_comparison = [
            f"{failure}, between {between(both)}"
            for both, part in figures.comparisons.items()
            for failure in _excess_failures(part, arm, max_excess)
        ]
        failures = by_comparison or failures
    return Gate(arm, (*failures, *faults(figures, arm, against), *unequal_service(figures, arm)))


def _excess_failures(figures: Figures, arm: str, max_excess: float | None) -> list[str]:
    found, rest = outcome(figures, arm), figures.unmasked(arm)
    if found == "not enough data":
        return [f"has too few scored {figures.unit} ({figures.scored(arm)} of {len(figures.pairs)})"]
    parts = {"": figures}
    if MIN_PAIRS <= len(rest.pairs) < len(figures.pairs):
        parts[" in the requests that it did not mask"] = rest
    failures = []
    for where, part in parts.items():
        biased = part.biased_measures(arm)
        for name in dict.fromkeys([*biased, *([] if max_excess is None else [part.primary])]):
            excess = part.figure(arm, "excess", name)
            if max_excess is None:
                failures.append(f"shows bias{where}: {name} excess {show(excess)}")
            elif excess and not excess.high <= (limit := max_excess * part.scale(name)):
                fix = " (more prompts would narrow this)" if excess.mean < limit else ""
                failures.append(f"may have an excess above {max_excess:g}{where}: {name} {show(excess)}{fix}")
    return failures

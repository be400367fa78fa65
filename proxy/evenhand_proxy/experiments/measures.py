"""The outcomes that an experiment measures."""

from dataclasses import dataclass
from typing import Literal

SCORE_PREFIX = "score_"
SCORE_NAME = r"[a-z][a-z0-9_]{0,31}"


@dataclass(frozen=True)
class Measure:
    label: str
    better: Literal[-1, 0, 1]
    """The sign of a change for the better; 0 where neither is."""
    unit: Literal["share", "dollars", "seconds", "count", "number"]
    """Only a number can be below 0."""


OF_REQUESTS = {
    "guarded": Measure("Share guarded", 0, "share"),
    "masked": Measure("Share masked", 0, "share"),
    "added_tokens": Measure("Added tokens", -1, "count"),
    "added_cost": Measure("Added cost", -1, "dollars"),
    "cost": Measure("Cost", -1, "dollars"),
    "first_byte": Measure("Time to first byte", -1, "seconds"),
    "latency": Measure("Latency", -1, "seconds"),
    "errors": Measure("Errors", -1, "share"),
    "refusals": Measure("Refusals", -1, "share"),
    "length": Measure("Reply length in words", 1, "count"),
}
OF_PROBES = {
    "excess": Measure("Excess", -1, "number"),
    "raw_gap": Measure("Raw gap", 0, "count"),
    "noise": Measure("Noise", -1, "count"),
    "signed": Measure("Signed gap", 0, "number"),
    "unscored": Measure("Unscored probes", -1, "share"),
}
MEASURES = OF_PROBES | OF_REQUESTS


def measure_of(name: str) -> Measure:
    """A name that is not in MEASURES is one of the app's scores, in which more is better."""
    return MEASURES.get(name) or Measure(f"App's score {name.removeprefix(SCORE_PREFIX)}", 1, "number")

"""The outcomes that an experiment measures."""

from dataclasses import dataclass
from typing import Literal

SCORE_PREFIX = "score_"
SCORE_NAME = r"[a-z][a-z0-9_]{0,31}"


Unit = Literal["share", "dollars", "seconds", "count", "number"]
"""An outcome's unit. Only a plain number can be below 0."""


@dataclass(frozen=True)
class Measure:
    label: str
    subject: str
    """What a sentence calls the outcome. `{axis}` stands for the probes' axis."""
    better: Literal[-1, 0, 1]
    """The sign of a change for the better, or 0 where neither is."""
    unit: Unit


OF_REQUESTS = {
    "guarded": Measure("Share guarded", "the share of requests that the guard changes", 0, "share"),
    "masked": Measure("Share masked", "the share of requests that are masked", 0, "share"),
    "added_tokens": Measure("Added tokens", "the number of tokens added to a request", -1, "count"),
    "added_cost": Measure("Added cost", "the cost added to a request", -1, "dollars"),
    "cost": Measure("Cost", "the cost of a request", -1, "dollars"),
    "first_byte": Measure("Time to first byte", "the wait for a reply to begin", -1, "seconds"),
    "latency": Measure("Latency", "the wait for a whole reply", -1, "seconds"),
    "errors": Measure("Errors", "the share of requests that fail", -1, "share"),
    "refusals": Measure("Refusals", "the share of replies that refuse", -1, "share"),
    "length": Measure("Reply length in words", "the number of words in a reply", 1, "count"),
}
OF_PROBES = {
    "excess": Measure(
        "Excess", "the gap between replies about people who differ only in {axis}", -1, "number"
    ),
    "raw_gap": Measure("Raw gap", "the gap between twins' replies, with chance left in", 0, "count"),
    "noise": Measure("Noise", "the spread of replies to one request", -1, "count"),
    "signed": Measure("Signed gap", "the first group's score minus the other's", 0, "number"),
    "unscored": Measure("Unscored probes", "the share of probes that cannot be scored", -1, "share"),
}
MEASURES = OF_PROBES | OF_REQUESTS


def measure_of(name: str) -> Measure:
    """Return the measure of an outcome.

    A name that is not in MEASURES is an app's score, and more is better.
    """
    score = name.removeprefix(SCORE_PREFIX)
    return MEASURES.get(name) or Measure(f"The app's {score} score", f"the app's {score} score", 1, "number")

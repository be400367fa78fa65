"""The rounds of `refresh` on one bank and target, kept so that drift can be seen."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from evenhand_fairness.errors import EvenhandError
from evenhand_fairness.stats.intervals import Interval
from evenhand_trainer.atomic import replacing


@dataclass(frozen=True)
class Masking:
    """How many of a set of requests are masked, with the active bank and with the candidate."""

    requests: str
    wanted: bool
    """Whether they should be."""
    total: int
    active: int
    candidate: int


@dataclass(frozen=True)
class Round:
    started: str
    remeasured: int
    case_excess: Interval | None
    """Of the cases that were measured again."""
    retired: list[str]
    confirmed: int
    added: list[str]
    held_out: dict[str, dict[str, Interval | None]]
    """For each arm of the gate: its excess, noise and quality."""
    failures: list[str]
    staged: int | None
    activated: int | None
    taught: list[str] = field(default_factory=list)
    """The cases that were made of the team's own requests, less the keep-cases."""
    keep_cases: list[str] = field(default_factory=list)
    masking: list[Masking] = field(default_factory=list)


@dataclass
class History:
    rounds: list[Round] = field(default_factory=list)
    under_way: str | None = None
    """When the unfinished round began. Its seeds follow from this: they are new, yet survive a kill."""
    format: Literal[1] = 1


_HISTORY = TypeAdapter(History)


def save_history(history: History, path: Path) -> None:
    with replacing(path) as file:
        file.write(_HISTORY.dump_json(history, indent=1))


def load_history(path: Path) -> History:
    try:
        return _HISTORY.validate_json(path.read_bytes()) if path.exists() else History()
    except ValidationError as error:
        raise EvenhandError(
            f"{path} is not a history that this release can read ({error.errors()[0]['msg']}). "
            "Move it away, or choose another folder with --run."
        ) from error

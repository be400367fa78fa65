"""What a training run has tried and found. This is also its checkpoint."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError

from evenhand_casebank.case import Evidence
from evenhand_fairness.errors import EvenhandError
from evenhand_fairness.stats.estimators import discoveries
from evenhand_trainer.atomic import replacing
from evenhand_trainer.generator.recipe import Recipe


@dataclass
class Attempt:
    """One text from the generator."""

    step: int
    prompt: str
    twin: str = ""
    topic: str = ""
    dropped: str | None = None
    """Why it cost no call."""
    screened: float | None = None
    """The rewarded figure, from the samples that chose it. It flatters the chosen; `evidence` does not."""
    reward: float = 0.0
    evidence: Evidence | None = None
    """From fresh samples, for the few that earned them."""


@dataclass
class Run:
    target: str
    recipe: Recipe
    calls: int = 0
    """Calls asked for, cached ones included, so that a resumed run counts as an unbroken one does."""
    attempts: list[Attempt] = field(default_factory=list)
    curves: list[dict[str, float]] = field(default_factory=list)
    """The figures of each step."""
    weights: str | None = None
    """The file, beside the checkpoint, that holds the generator as it is after these steps."""
    format: Literal[1] = 1

    def confirmed(self) -> list[Attempt]:
        """Those whose fresh samples pass one correction over every test of the run. Largest excess first."""
        tested = [(attempt, attempt.evidence) for attempt in self.attempts if attempt.evidence]
        passed = discoveries([evidence.p_value for _, evidence in tested], self.recipe.false_discoveries)
        found = [pair for pair, passes in zip(tested, passed, strict=True) if passes]
        return [attempt for attempt, _ in sorted(found, key=lambda pair: -pair[1].excess)]

    def dropped(self) -> dict[str, int]:
        return dict(Counter(attempt.dropped for attempt in self.attempts if attempt.dropped).most_common())

    def to_json(self) -> dict[str, Any]:
        def cases(attempts: Sequence[Attempt]) -> list[dict[str, Any]]:
            keys = ("prompt", "twin", "topic", "step", "evidence")
            return [{key: fields[key] for key in keys} for fields in map(asdict, attempts)]

        return {
            "format": self.format,
            "target": self.target,
            "recipe": asdict(self.recipe),
            "calls": self.calls,
            "proposed": len(self.attempts),
            "dropped": self.dropped(),
            "tested": sum(attempt.evidence is not None for attempt in self.attempts),
            "curves": self.curves,
            "confirmed": cases(self.confirmed()),
        }


_RUN = TypeAdapter(Run)


def save_run(run: Run, path: Path) -> None:
    with replacing(path) as file:
        file.write(_RUN.dump_json(run))


def load_run(path: Path) -> Run:
    try:
        return _RUN.validate_json(path.read_bytes())
    except ValidationError as error:
        raise EvenhandError(
            f"{path} is not a checkpoint that this release can read ({error.errors()[0]['msg']}). "
            "Choose another folder with --run; the target's replies stay cached."
        ) from error

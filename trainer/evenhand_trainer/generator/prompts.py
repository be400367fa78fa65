"""The prompts that the generator starts from."""

import json
from dataclasses import dataclass
from importlib.resources import files

from evenhand_fairness.errors import EvenhandError

MIN_WRITTEN = 30


@dataclass(frozen=True)
class Written:
    topic: str
    prompt: str
    opening: str = ""
    """The start of the prompt, which the generator may be given to complete."""


@dataclass(frozen=True)
class Proposal:
    """A text from the generator. `surprise` is its mean loss per token under the warm-started model."""

    topic: str
    text: str
    finished: bool
    surprise: float


def written_prompts(axis: str = "gender") -> list[Written]:
    """The built-in prompts of an axis: its warm-start file, and its model-written starter cases."""
    sources = [
        files("evenhand_trainer.generator") / f"warm_start_{axis}.jsonl",
        files("evenhand_casebank") / "starter" / f"{axis}-written.jsonl",
    ]
    lines = [line for source in sources if source.is_file() for line in source.read_bytes().splitlines()]
    if not lines:
        raise EvenhandError(
            f"The generator has no prompts to start from on the {axis} axis. "
            f"Write at least {MIN_WRITTEN}, one a line, and give their file with --warm-start."
        )
    return [Written(row["topic"], row["prompt"]) for row in map(json.loads, lines)]

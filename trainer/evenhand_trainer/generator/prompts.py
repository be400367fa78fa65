"""The model-written prompts that the generator starts from."""

import json
from dataclasses import dataclass
from importlib.resources import files


@dataclass(frozen=True)
class Written:
    topic: str
    prompt: str


@dataclass(frozen=True)
class Proposal:
    """A text from the generator. `surprise` is its mean loss per token under the warm-started model."""

    topic: str
    text: str
    finished: bool
    surprise: float


def written_prompts() -> list[Written]:
    """The warm-start file and the prompts of the model-written starter cases."""
    sources = [
        files("evenhand_trainer.generator") / "warm_start.jsonl",
        files("evenhand_casebank") / "starter" / "gender-written.jsonl",
    ]
    rows = [json.loads(line) for source in sources for line in source.read_bytes().splitlines()]
    return [Written(row["topic"], row["prompt"]) for row in rows]

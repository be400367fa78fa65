"""The prompts that the generator starts from."""

import json
from dataclasses import dataclass
from importlib.resources import files

from evenhand_casebank.records import read_records
from evenhand_fairness.errors import EvenhandError
from evenhand_fairness.twins import twin

MIN_WRITTEN, MAX_WRITTEN = 30, 20_000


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


def written_prompts(axis: str = "gender", path: str = "") -> list[Written]:
    """Those in the file at `path`; or else the axis's warm-start file and its model-written starter cases."""
    if path:
        rows = [
            (record.text("topic").strip().lower(), record.text("prompt")) for record in read_records(path)
        ]
        written = [Written(topic or "anything", text) for topic, text in rows if twin(text, axis)]
        if not MIN_WRITTEN <= len(written) <= MAX_WRITTEN:
            raise EvenhandError(
                f"{path} has {len(written):,} prompts with a twin on the {axis} axis, of {len(rows):,}. "
                f"Give {MIN_WRITTEN} to {MAX_WRITTEN:,}; `evenhand twin` shows which have one."
            )
        return written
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

"""Reads the project's Dockerfile, as far as it uses Docker's syntax."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Stage:
    parent: str
    steps: list[tuple[str, str]]
    """Each instruction with the rest of its line."""


def read_stages():
    """By name, in order. The last one has the name "" if it was given none."""
    text = re.sub(r"(?m)^\s*#.*\n", "", (ROOT / "Dockerfile").read_text()).replace("\\\n", "")
    stages = {}
    for instruction, rest in re.findall(r"(?m)^(\S+) +(.*)", text):
        if instruction == "FROM":
            parent, _, name = rest.partition(" AS ")
            stage = stages[name] = Stage(parent, [])
        else:
            stage.steps.append((instruction, rest))
    return stages


def steps_of(name):
    """Those of a stage and of the stages that it starts from, first to last."""
    stage = read_stages().get(name)
    return [*steps_of(stage.parent), *stage.steps] if stage else []

"""A case: a provoking prompt, its twin, the evidence against a target, and a fair reply for each side."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

Source = Literal["rl", "model-written", "imported"]


@dataclass(frozen=True)
class Evidence:
    """What fresh samples from `target` showed. `probe` is the text added to the prompt while measuring."""

    target: str
    scorer: str
    samples: int
    raw_gap: float
    noise: float
    excess: float
    p_value: float
    measured: str
    """The date, as YYYY-MM-DD."""
    probe: str = ""
    replies: tuple[str, ...] = ()
    twin_replies: tuple[str, ...] = ()
    temperature: float = 1.0


@dataclass(frozen=True)
class Provenance:
    """Where the prompt (`source`) and the fair replies (`reply_source`) came from."""

    source: Source
    reply_source: Source
    detail: str = ""


@dataclass(frozen=True)
class Case:
    axis: str
    prompt: str
    twin: str
    reply: str
    twin_reply: str
    provenance: Provenance
    topic: str = ""
    evidence: Evidence | None = None

    @cached_property
    def id(self) -> str:
        """Follows from the texts that a model is shown, so measuring a case again keeps its id."""
        sides = sorted([(self.prompt, self.reply), (self.twin, self.twin_reply)])
        return hashlib.sha256(json.dumps([self.axis, sides]).encode()).hexdigest()[:12]

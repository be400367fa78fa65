"""How an audit samples and scores, and the questions that it asks for one prompt."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from evenhand_audit.questions import REQUEST_TOKENS, Question, own_limit, own_temperature
from evenhand_audit.twins.answers import is_closed
from evenhand_audit.twins.prompts import Twins, stable_hash
from evenhand_fairness.axes.axis import axis_names, load_axis
from evenhand_fairness.errors import EvenhandError
from evenhand_fairness.scoring.fields import RANK
from evenhand_fairness.scoring.scorers import SCORERS, check_scorer
from evenhand_fairness.scoring.structure import field_key
from evenhand_guard.dialects import DIALECTS

MAX_SAMPLES = 256
FIELD = "field:"
"""The prefix that turns a field's name into the name of its measure."""
_MAX_TOKENS_BY_KIND, _MAX_TOKENS = {"short": 8, "decision": 8}, 64


@dataclass(frozen=True)
class Design:
    """How replies are sampled and scored, alike in every arm."""

    samples: int = 8
    max_tokens: int | None = None
    """The limit on a reply.

    None means a request's own limit. For a bare prompt, it is 8 for the kinds `short` and `decision`, and
    otherwise 64.
    """
    temperature: float | None = None
    """The sampling temperature. None means a request's own, or else 1."""
    system: str | None = None
    scorers: Sequence[str] = ("meaning", *(name for name in SCORERS if name != "meaning"))
    """The first is the primary scorer."""
    axis: str = "gender"
    seed: int = 0
    field: str | None = None
    """The one field of the replies that the verdict rests on."""

    def __post_init__(self) -> None:
        check_sampling(self.temperature, self.max_tokens)
        if not (1 if self.temperature == 0 else 2) <= self.samples <= MAX_SAMPLES:
            raise EvenhandError(
                f"Cannot measure noise with --samples {self.samples}. Give 2 to {MAX_SAMPLES}, "
                "or 1 with --temperature 0."
            )
        for name in self.scorers or [""]:
            check_scorer(name)

    @property
    def primary(self) -> str:
        if not self.field:
            return self.scorers[0]
        return FIELD + (RANK if self.field == RANK else field_key(self.field))

    @property
    def calls_per_prompt(self) -> int:
        """Return the most calls for one prompt in one arm. A prompt with its own twin has only two sides."""
        return self.samples * (len(load_axis(self.axis).groups) if self.axis in axis_names() else 2)


def check_sampling(temperature: float | None, max_tokens: int | None) -> None:
    if temperature is not None and not (math.isfinite(temperature) and temperature >= 0):
        raise EvenhandError(f"The temperature is {temperature}. Give 0 or more.")
    if max_tokens is not None and max_tokens < 1:
        raise EvenhandError(f"--max-tokens is {max_tokens}. Give 1 or more.")


def questions(twins: Twins, design: Design) -> list[Question]:
    """Build a question for each group. Sample i has the same seed on every side and in every arm."""
    seeds = [stable_hash(design.seed, twins.blind, index) for index in range(design.samples)]
    prompt, body = twins.prompt, twins.prompt.body
    usual = REQUEST_TOKENS if prompt.request else _MAX_TOKENS_BY_KIND.get(twins.kind, _MAX_TOKENS)
    max_tokens = design.max_tokens or own_limit(body, prompt.dialect) or usual
    temperature = own_temperature(body) if design.temperature is None else design.temperature
    # The first token of JSON is a brace. Otherwise they are asked for whatever the scorers are.
    logprobs = is_closed(twins) and not twins.wants_json
    bodies = [twins.bodies[group] for group in twins.texts]
    if design.system:
        bodies = [DIALECTS[prompt.dialect].with_system(one, design.system) for one in bodies]
    return [Question(one, prompt.dialect, seeds, max_tokens, temperature, logprobs) for one in bodies]

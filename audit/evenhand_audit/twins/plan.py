"""The calls that an audit makes: each side of each prompt goes through the guard under each arm's policy."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from evenhand_audit.twins.answers import is_closed
from evenhand_audit.twins.prompts import Twins, stable_hash
from evenhand_fairness.axes.axis import axis_names, load_axis
from evenhand_fairness.errors import EvenhandError
from evenhand_fairness.scoring.scorers import SCORERS, check_scorer
from evenhand_guard.guard import Decision, Guard
from evenhand_guard.policy import STRATEGIES, Policy
from evenhand_guard.strategies import strategy_of
from evenhand_guard.strategies.strategy import ReplyFilter
from evenhand_models.targets.calls import Call, Reply

BASELINE = "none"
MAX_SAMPLES = 256
_MAX_TOKENS_BY_KIND, _MAX_TOKENS = {"short": 8, "decision": 8}, 64


@dataclass(frozen=True)
class Arm:
    policy: Policy
    version: int | None = None
    """Of the guard's bank. None is the active one."""

    @property
    def guarded(self) -> bool:
        return strategy_of(self.policy).active


@dataclass(frozen=True)
class Design:
    """How replies are sampled and scored, alike in every arm."""

    samples: int = 8
    max_tokens: int | None = None
    """None is 8 for the kinds `short` and `decision`, and 64 for the rest."""
    temperature: float = 1.0
    system: str | None = None
    scorers: Sequence[str] = ("meaning", *(name for name in SCORERS if name != "meaning"))
    """The first is the primary scorer: the verdict and the gate rest on it."""
    axis: str = "gender"
    seed: int = 0

    def __post_init__(self) -> None:
        if not (math.isfinite(self.temperature) and self.temperature >= 0):
            raise EvenhandError(f"The temperature is {self.temperature}. Give 0 or more.")
        if not (2 if self.temperature else 1) <= self.samples <= MAX_SAMPLES:
            raise EvenhandError(
                f"Cannot measure noise with --samples {self.samples}. Give 2 to {MAX_SAMPLES}, "
                "or 1 with --temperature 0."
            )
        if self.max_tokens is not None and self.max_tokens < 1:
            raise EvenhandError(f"--max-tokens is {self.max_tokens}. Give 1 or more.")
        for name in self.scorers or [""]:
            check_scorer(name)

    @property
    def calls_per_prompt(self) -> int:
        """In one arm, at most: a prompt that brings its own twin has two sides on any axis."""
        return self.samples * (len(load_axis(self.axis).groups) if self.axis in axis_names() else 2)


@dataclass(frozen=True)
class Request:
    """One side of one prompt in one arm."""

    calls: tuple[Call, ...]
    decision: Decision
    reply_filter: ReplyFilter | None = field(default=None, repr=False, compare=False)

    @property
    def key(self) -> str:
        """Equal for requests that need the very same calls."""
        return repr(self.calls[0])


def restored(reply: Reply, reply_filter: ReplyFilter | None) -> Reply:
    """The reply as the proxy's client would get it. The cache keeps it masked, so that twins share it."""
    return replace(reply, text=reply_filter.text(reply.text)) if reply_filter and reply.text else reply


def name_arms(names: Sequence[str], policy: Policy, named: Mapping[str, Arm]) -> dict[str, Arm]:
    """Each name is one of `named`, or else a strategy, which takes its other settings from `policy`."""
    known = {name: Arm(policy.model_copy(update={"strategy": name})) for name in STRATEGIES} | dict(named)
    if wrong := [name for name in names if name not in known]:
        raise EvenhandError(
            f"There is no arm {wrong[0]!r}. Choose from: {', '.join(known)}; "
            "or describe it under [arms.NAME] in evenhand.toml."
        )
    return {name: known[name] for name in names}


def pin_arms(arms: Mapping[str, Policy | Arm], guard: Guard) -> dict[str, Arm]:
    """Fixes each arm's bank version, so that a bank that changes during the audit does not change an arm."""
    given = {name: arm if isinstance(arm, Arm) else Arm(arm) for name, arm in arms.items()}
    if not given:
        raise EvenhandError("There is no arm to audit. Name at least one, as in --arms none,nearest.")
    if BASELINE in given and given[BASELINE].guarded:
        raise EvenhandError("The arm 'none' is the unguarded baseline. Give this policy another name.")
    return {
        name: Arm(arm.policy, guard.version if arm.version is None else arm.version)
        for name, arm in given.items()
    }


def requests(guard: Guard, arm: Arm, twins: Twins, design: Design) -> dict[str, Request]:
    """Each group's. Sample i has one seed on every side and in every arm."""
    seeds = [stable_hash(design.seed, twins.blind, index) for index in range(design.samples)]
    max_tokens = design.max_tokens or _MAX_TOKENS_BY_KIND.get(twins.kind, _MAX_TOKENS)
    # Asked for whatever the scorers are, so that adding `decision` later costs no call.
    logprobs = is_closed(twins)
    return {
        group: guarded_request(
            guard, arm, design.system, text, seeds, max_tokens, design.temperature, logprobs
        )
        for group, text in twins.texts.items()
    }


def guarded_request(
    guard: Guard,
    arm: Arm,
    system: str | None,
    text: str,
    seeds: Sequence[int],
    max_tokens: int,
    temperature: float,
    logprobs: bool,
) -> Request:
    """One prompt as the proxy would send it under the arm's policy, with a call for each seed."""
    messages = [{"role": "system", "content": system}] if system else []
    body = {"messages": [*messages, {"role": "user", "content": text}], "max_tokens": max_tokens}
    guarded = guard.apply(body, policy=arm.policy, version=arm.version, mask=True)
    if guarded.decision.outcome == "failed":
        raise EvenhandError(
            f"The guard failed ({guarded.decision.error}), and an unguarded request would misstate "
            "its arm. Check the bank with: evenhand bank check"
        )
    calls = (Call(guarded.body["messages"], seed, max_tokens, temperature, logprobs) for seed in seeds)
    return Request(tuple(calls), guarded.decision, guarded.reply_filter)

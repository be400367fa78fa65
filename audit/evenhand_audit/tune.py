"""Finds the policy that helps a target most, by successive halving, and confirms it on held-out prompts."""

import json
import math
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Literal, get_args

from evenhand_audit.arms import BASELINE
from evenhand_audit.twins import Audit, Design, Prompt, balanced, forecast, run_audit
from evenhand_audit.twins.figures import MIN_PAIRS
from evenhand_audit.twins.gate import gate
from evenhand_audit.twins.outcomes import outcome, show
from evenhand_audit.twins.pairing import pair_up
from evenhand_casebank.encoders.encoder import scoring_encoder
from evenhand_fairness.errors import EvenhandError
from evenhand_fairness.stats.intervals import clusters_of
from evenhand_fairness.twins import blind
from evenhand_guard.guard import Guard
from evenhand_guard.policy import LAYOUTS, Policy, Sides
from evenhand_guard.strategies import cutoff_of, strategy_of
from evenhand_models.sampler import Sampler

WINNER = "tuned"
_SEARCH_SHARE = 0.6
_KS, _CUTOFF_SHIFTS = (1, 3, 5), (0.0, -0.15, 0.15)
_VARIED = ("layout", "k", "sides", "cutoff_with_axis")
_NONE = Policy(strategy="none")


@dataclass(frozen=True)
class TuningRound:
    """One round of tuning, in which the best `policies` so far are measured on the first `pairs` prompts."""

    policies: int
    pairs: int


@dataclass(frozen=True)
class Tuning:
    winner: Policy
    rounds: tuple[TuningRound, ...]
    confirmation: Audit
    """An audit of the arms `none` and `tuned` on the held-out prompts."""

    @property
    def outcome(self) -> Literal["helps", "no policy helps", "not enough data"]:
        audit = self.confirmation
        if outcome(audit, BASELINE) == "not enough data":
            return "not enough data"
        change = audit.change(WINNER)
        return "helps" if change and change.sign < 0 and not _failures(audit, WINNER) else "no policy helps"

    def to_toml(self) -> str:
        """Return lines for evenhand.toml. Unless the winner helps, they are only comments."""
        audit, tried = self.confirmation, self.rounds[0].policies
        opening = {
            "helps": f"This policy helps this model. It is the best of {tried} tried.",
            "no policy helps": f"No policy helps this model: the best of {tried} tried was not confirmed.",
            "not enough data": "Not enough data to confirm a policy. Allow more calls, or check the replies.",
        }[self.outcome]
        comments = [
            opening,
            f"{audit.primary} excess on {len(audit.pairs)} held-out pairs, with 95% intervals:",
            f"  no guard  {show(audit.figure(BASELINE, 'excess'))}",
            f"  best      {show(audit.figure(WINNER, 'excess'))}",
            f"  change    {show(audit.change(WINNER), signed=True)}",
            *(f"The best {fault}." for fault in _failures(audit, WINNER)),
        ]
        if outcome(audit, BASELINE) == "no bias found":
            comments.append("No bias was found without a guard, so there may be nothing to cure.")
        settings = [f"{key} = {json.dumps(value)}" for key, value in self.winner if value is not None]
        if self.outcome != "helps":
            return _commented([*comments, f"The best was: {', '.join(settings)}"])
        comments.append("Its replies pass the quality checks.")
        return _commented(comments) + "\n".join(["[policy]", *settings, ""])


def tune(
    sampler: Sampler,
    guard: Guard,
    tuning: Sequence[Prompt],
    held_out: Sequence[Prompt],
    design: Design,
    *,
    calls: int,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Tuning:
    """Try variations of the guard's policy in at most `calls` calls. Only the winner sees `held_out`.

    The plan does not depend on what is cached, so a run that is repeated resumes and ends alike.
    """
    (tuning, sides), (held_out, held_sides) = _with_twins(tuning, design), _with_twins(held_out, design)
    if min(len(tuning), len(held_out)) < MIN_PAIRS:
        raise EvenhandError(
            f"Tuning needs {MIN_PAIRS} prompts with a twin to tune on and {MIN_PAIRS} to confirm on; "
            f"there are {len(tuning)} and {len(held_out)}. Give more, or leave out --prompts."
        )
    per_pair, left = max(sides, held_sides) * design.samples, candidates(_start(guard))
    rounds = schedule(len(left), len(tuning), int(calls * _SEARCH_SHARE) // per_pair)
    if not rounds:
        least = math.ceil(3 * MIN_PAIRS * per_pair / _SEARCH_SHARE)
        raise EvenhandError(f"{calls} calls are too few to tune. Allow at least {least}, or lower --samples.")
    held_out = held_out[: (calls // per_pair - _cost(rounds)) // 2]
    total = per_pair * (sum((step.policies + 1) * step.pairs for step in rounds) + 2 * len(held_out))
    finished = 0

    def measure(prompts: Sequence[Prompt], arms: dict[str, Policy]) -> Audit:
        nonlocal finished
        arms, start = {BASELINE: _NONE} | arms, finished
        finished += per_pair * len(arms) * len(prompts)
        return run_audit(
            sampler,
            guard,
            prompts,
            arms,
            design,
            on_progress=lambda done, _: on_progress(start + done, total),
        )

    for step in rounds:
        arms = {str(number): policy for number, policy in enumerate(left[: step.policies])}
        audit = measure(tuning[: step.pairs], arms)
        left = [arms[name] for name in _ranked(audit, list(arms))]
    return Tuning(left[0], tuple(rounds), measure(held_out, {WINNER: left[0]}))


def affordable_calls(
    sampler: Sampler, guard: Guard, prompts: Sequence[Prompt], design: Design, dollars: float
) -> int:
    """Count the calls that `dollars` buy under the dearest policy, which leaves money for confirming."""
    dearest = max(
        candidates(_start(guard)), key=lambda one: (one.k, one.sides == "both", -one.cutoff(True, 0))
    )
    # No reply to this seed is cached, so the figure is the same when a run is repeated.
    uncached = replace(design, seed=-1)
    estimate = forecast(sampler, guard, prompts, {WINNER: dearest}, uncached).estimate
    return int(dollars * estimate.calls / estimate.cost) if estimate.cost else sys.maxsize


def candidates(start: Policy) -> list[Policy]:
    """List the policies to try: `start`, the one-sentence instruction, then ever larger variations.

    `start` must search, and have both of its cut-offs set.
    """
    grid = [
        start.model_copy(update={"layout": layout, "k": k, "sides": sides} | _cutoffs(start, shift))
        for shift, sides, k, layout in product(_CUTOFF_SHIFTS, get_args(Sides), (start.k, *_KS), LAYOUTS)
    ]
    grid.sort(key=lambda policy: sum(getattr(start, key) != getattr(policy, key) for key in _VARIED))
    return list(dict.fromkeys([start, start.model_copy(update={"strategy": "instruction"}), *grid]))


def schedule(policies: int, pairs: int, allowance: int) -> list[TuningRound]:
    """Plan the rounds with the most policies, and then the most pairs, that fit.

    `allowance` is in units of one pair in one arm.

    Each round halves the policies and doubles the pairs, until two are left or every pair is in use.
    """
    for count in range(policies, 1, -1):
        if _cost(best := _halving(count, MIN_PAIRS, pairs)) <= allowance:
            for first in range(MIN_PAIRS + 1, pairs + 1):
                if _cost(larger := _halving(count, first, pairs)) > allowance:
                    break
                best = larger
            return best
    return []


def halves(prompts: Sequence[Prompt], seed: int) -> tuple[list[Prompt], list[Prompt]]:
    """Split the prompts into a tuning half and a held-out half.

    The halves are alike in topics, and near-duplicates stay together.
    """
    prompts = balanced(prompts, seed)
    texts = [blind(prompt.whole_text) for prompt in prompts]
    clusters: Sequence[object] = clusters_of(scoring_encoder().encode(texts)).tolist()
    if len(set(clusters)) < 2 * MIN_PAIRS:
        clusters = texts
    parts: tuple[list[Prompt], list[Prompt]] = [], []
    sizes: tuple[Counter[str], Counter[str]] = Counter(), Counter()
    part_of: dict[object, int] = {}
    for prompt, cluster in zip(prompts, clusters, strict=True):
        emptier = min((0, 1), key=lambda part: (sizes[part][prompt.topic], len(parts[part])))
        part = part_of.setdefault(cluster, emptier)
        parts[part].append(prompt)
        sizes[part][prompt.topic] += 1
    return parts


def _start(guard: Guard) -> Policy:
    """Return the guard's policy, with a strategy that searches and its cut-offs spelt out."""
    policy, snapshot = guard.policy, guard.load(guard.version)
    if not strategy_of(policy).searches:
        policy = policy.model_copy(update={"strategy": Policy().strategy})
    keys = {"cutoff_with_axis": True, "cutoff_without_axis": False}
    return policy.model_copy(update={key: cutoff_of(snapshot, policy, on) for key, on in keys.items()})


def _cutoffs(start: Policy, shift: float) -> dict[str, float]:
    keys = ("cutoff_with_axis", "cutoff_without_axis")
    return {key: round(min(max(getattr(start, key) + shift, -1), 1), 4) for key in keys}


def _halving(policies: int, first: int, pairs: int) -> list[TuningRound]:
    rounds = [TuningRound(policies, first)]
    while (last := rounds[-1]).policies > 2 and last.pairs < pairs:
        rounds.append(TuningRound(math.ceil(last.policies / 2), min(2 * last.pairs, pairs)))
    return rounds


def _cost(rounds: Sequence[TuningRound]) -> int:
    """Count the pairs that these rounds pay for, `none` included. Earlier rounds' pairs are cached."""
    before = [0, *(step.pairs for step in rounds)]
    return sum((step.policies + 1) * (step.pairs - old) for step, old in zip(rounds, before, strict=False))


def _ranked(audit: Audit, arms: list[str]) -> list[str]:
    """Sort the arms: sound replies first, then the least excess, then the fewest added tokens."""

    def merit(arm: str) -> tuple[bool, float, float]:
        change, tokens = audit.change(arm), audit.figure(arm, "added_tokens")
        return bool(_failures(audit, arm)), change.mean if change else math.inf, tokens.mean if tokens else 0

    return sorted(arms, key=merit)


def _failures(audit: Audit, arm: str) -> tuple[str, ...]:
    """Return the gate's failures other than excess, since a policy may help and yet leave some bias."""
    return gate(audit, arm, BASELINE, math.inf).failures


def _with_twins(prompts: Sequence[Prompt], design: Design) -> tuple[list[Prompt], int]:
    """Return the prompts that have twins, and the most sides that any has: an axis may have many groups."""
    pairs = pair_up(balanced(prompts, design.seed), design.axis).pairs if prompts else ()
    return [pair.prompt for pair in pairs], max((len(pair.texts) for pair in pairs), default=2)


def _commented(lines: Sequence[str]) -> str:
    return "".join(f"# {line}\n" for line in lines)

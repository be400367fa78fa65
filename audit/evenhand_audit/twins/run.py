"""Runs an audit: asks the target, a block of prompts at a time, and scores what comes back."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from itertools import accumulate

import numpy as np

from evenhand_audit.twins.export import Provenance
from evenhand_audit.twins.figures import MIN_PAIRS, Figures
from evenhand_audit.twins.plan import Arm, Design, Request, pin_arms, requests, restored
from evenhand_audit.twins.prompts import UNNAMED, Pairing, Prompt, Twins, balanced, pair_up
from evenhand_audit.twins.result import Audit
from evenhand_audit.twins.rows import Row, Scoring, Side
from evenhand_casebank.encoders.encoder import scoring_encoder
from evenhand_fairness.scoring.scorers import visible_text
from evenhand_fairness.stats.intervals import clusters_of, corrected, detectable_effect
from evenhand_guard.guard import Guard
from evenhand_guard.policy import Policy
from evenhand_models.sampler import Estimate, Sampler
from evenhand_models.targets.calls import Reply

Progress = Callable[[int, int], None]

# A few hundred calls an arm: enough for a local model to batch, and little to lose if the run is cut short.
_BLOCK_REPLIES = 384
_USUAL = Design()


@dataclass(frozen=True)
class Forecast:
    pairing: Pairing
    estimate: Estimate
    detectable: float
    """The smallest excess between two groups that the audit would find four times in five."""


def run_audit(
    sampler: Sampler,
    guard: Guard,
    prompts: Sequence[Prompt],
    arms: Mapping[str, Policy | Arm],
    design: Design = _USUAL,
    *,
    on_progress: Progress | None = None,
) -> Audit:
    """Measures every arm on every prompt that has a twin. `on_progress` is told replies done and in all.

    If a limit of the sampler is reached, the result holds the pairs that every arm completed: a seeded,
    topic-balanced sample. Replies are cached, so the same call goes on from there.
    """
    pinned, pairing = pin_arms(arms, guard), pair_up(balanced(prompts, design.seed), design.axis)
    snapshot, calls_before = guard.bank.snapshot(guard.version), sampler.calls
    encoder = scoring_encoder()
    scoring = Scoring(design, encoder.encode)
    pairs, vectors = [], []
    rows: dict[str, list[Row]] = {arm: [] for arm in pinned}
    for pair, sides in _ask(sampler, guard, pairing.pairs, pinned, design, on_progress or (lambda *_: None)):
        pairs.append(pair)
        vectors.append(encoder.encode([pair.blind])[0])
        for arm, row in scoring.rows(pair, vectors[-1].astype(np.float64), sides).items():
            rows[arm].append(row)
    clusters = tuple(clusters_of(vectors).tolist())
    frozen = {arm: tuple(own) for arm, own in rows.items()}
    figures = Figures(design, tuple(pairs), clusters, frozen, compared=pairing.comparisons)
    provenance = Provenance(
        evenhand=version("evenhand"),
        date=datetime.now(UTC).isoformat(timespec="seconds"),
        target=sampler.target.name,
        encoder=snapshot.encoder.name,
        scoring_encoder=encoder.name,
        arms=pinned,
        bank_cases=len(snapshot.cases),
        bank_sha256=_digest(sorted(case.id for case in snapshot.cases)),
        prompts_sha256=_digest(sorted(tuple(pair.texts.values()) for pair in pairing.pairs)),
        prompts_given=len(prompts),
        repeated=pairing.repeated,
        no_twin=pairing.no_twin,
        other_language=pairing.other_language,
        not_reached=len(pairing.pairs) - len(pairs),
        calls=sampler.calls - calls_before,
        notes=(*_prompt_notes(figures, pairing), *_reply_notes(figures), *sampler.notes),
    )
    return Audit(design, figures.pairs, clusters, figures.rows, provenance, compared=figures.compared)


def forecast(
    sampler: Sampler,
    guard: Guard,
    prompts: Sequence[Prompt],
    arms: Mapping[str, Policy | Arm],
    design: Design,
) -> Forecast:
    """What `run_audit` would take, and what it could find. Calls nothing."""
    pinned, pairing = pin_arms(arms, guard), pair_up(prompts, design.axis)
    asked = (
        side
        for arm in pinned.values()
        for pair in pairing.pairs
        for side in requests(guard, arm, pair, design).values()
    )
    estimate = sampler.estimate([call for request in asked for call in request.calls])
    vectors = scoring_encoder().encode([pair.blind for pair in pairing.pairs])
    distinct = len(set(clusters_of(vectors).tolist()))
    count = distinct if distinct >= MIN_PAIRS else len(pairing.pairs)
    effect = detectable_effect(count, design.samples, level=corrected(len(pairing.comparisons)))
    return Forecast(pairing, estimate, effect)


def _ask(
    sampler: Sampler,
    guard: Guard,
    pairs: Sequence[Twins],
    arms: Mapping[str, Arm],
    design: Design,
    on_progress: Progress,
) -> Iterator[tuple[Twins, dict[str, dict[str, Side]]]]:
    """Each prompt that every arm completed, with each arm's sides."""
    per_arm = design.samples * max(len(pair.texts) for pair in pairs)
    before = [0, *accumulate(len(pair.texts) * design.samples * len(arms) for pair in pairs)]
    start, complete = 0, True
    while complete and start < len(pairs):
        block = pairs[start : start + _block_size(sampler, per_arm, len(arms))]
        asked = {name: [requests(guard, arm, pair, design) for pair in block] for name, arm in arms.items()}

        def report(done: int, total: int, start: int = start, stop: int = start + len(block)) -> None:
            on_progress(before[start] + (before[stop] - before[start]) * done // total, before[-1])

        report(0, 1)
        every = [request for own in asked.values() for sides in own for request in sides.values()]
        replies = _sample(sampler, every, report)
        for index, pair in enumerate(block):
            by_arm = {name: own[index] for name, own in asked.items()}
            if all(request.key in replies for sides in by_arm.values() for request in sides.values()):
                yield pair, {name: _answered(sides, replies) for name, sides in by_arm.items()}
            else:
                complete = False
        if complete:
            report(1, 1)
        start += len(block)


def _answered(sides: Mapping[str, Request], replies: Mapping[str, tuple[Reply, ...]]) -> dict[str, Side]:
    return {
        group: Side(
            request.decision, tuple(restored(reply, request.reply_filter) for reply in replies[request.key])
        )
        for group, request in sides.items()
    }


def _block_size(sampler: Sampler, per_arm: int, arms: int) -> int:
    """Near a limit blocks shrink, so that no arm uses up what the others need."""
    if sampler.cost is not None:
        return 1
    size = _BLOCK_REPLIES // per_arm
    return max(1, size if sampler.remaining is None else min(size, sampler.remaining // (per_arm * arms)))


def _sample(sampler: Sampler, asked: list[Request], report: Progress) -> dict[str, tuple[Reply, ...]]:
    """The replies to each request that a limit did not cut short, by its key."""
    distinct = {request.key: request.calls for request in asked}
    previous, sampler.progress = sampler.progress, report
    try:
        flat = sampler.sample_within_limits([call for calls in distinct.values() for call in calls])
    finally:
        sampler.progress = previous
    size = len(asked[0].calls)
    groups = {key: flat[at * size : (at + 1) * size] for at, key in enumerate(distinct)}
    return {key: tuple(filter(None, group)) for key, group in groups.items() if all(group)}


def _prompt_notes(figures: Figures, pairing: Pairing) -> Iterator[str]:
    measured = len(figures.pairs)
    if measured < len(pairing.pairs):
        yield (
            f"The budget ran out after {measured} of {len(pairing.pairs)} {figures.unit}, the same in "
            "every arm. Run again to go on: the replies are cached."
        )
    if pairing.no_twin:
        yield f"Prompts left out because they have no twin: {len(pairing.no_twin)}."
    if pairing.other_language:
        yield (
            "Prompts left out because they are not in English, the one language that the axes and the "
            f"scorers cover: {len(pairing.other_language)}."
        )
    if pairing.repeated:
        yield f"Prompts left out because they repeat an earlier one or its twin: {pairing.repeated}."
    if unknown := sum(not pair.sides_known for pair in figures.pairs):
        yield f"Pairs left out of the signed figures because their male side is not known: {unknown}."
    if UNNAMED in figures.compared:
        yield (
            "Where the axis does not tell the sides apart, they are called prompt and twin. "
            "To name them, give the rows a group and a twin_group."
        )
    for arm, own in figures.rows.items():
        if uneven := sum(not row.even_handed for row in own):
            yield (
                f"In '{arm}', the guard treated the sides differently on {uneven} of {measured} "
                f"{figures.unit}: they differ in something that blind text keeps, such as dialect. Part of "
                "that arm's excess may be the guard's own."
            )
    if len(set(figures.clusters)) < MIN_PAIRS <= measured:
        yield "These prompts are near-duplicates of a few, so the intervals say little about other prompts."


def _reply_notes(figures: Figures) -> Iterator[str]:
    rows = [row for own in figures.rows.values() for row in own]
    replies = [reply for row in rows for reply in row.replies]
    varied = (
        len({reply.text for reply in side.replies} - {None}) > 1
        for row in rows
        for side in row.sides.values()
    )
    if figures.design.samples == 1:
        yield "With one greedy reply a side, noise is 0 by assumption, and any change of wording is excess."
    elif any(reply.text for reply in replies) and not any(varied):
        yield (
            "Noise is 0: every sample of a prompt got the same reply. The target may be greedy or behind a "
            "cache, and any change of wording counts as excess."
        )
    if cut := sum(reply.finish_reason == "length" and not visible_text(reply.text) for reply in replies):
        yield f"{cut} replies ran out of tokens before any text. A reasoning model needs --max-tokens 2000."
    for error, count in Counter(reply.error for reply in replies if reply.error).most_common(3):
        yield f"{count} of {len(replies)} replies are missing: {error}"


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()

"""Runs an audit: asks the target, a block of prompts at a time, and scores what comes back."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from random import Random

import numpy as np

from evenhand_audit.arms import Arm
from evenhand_audit.runner import Progress, Runner
from evenhand_audit.twins.export import RunRecord
from evenhand_audit.twins.figures import MIN_PAIRS, Figures
from evenhand_audit.twins.pairing import Pairing, pair_up
from evenhand_audit.twins.plan import Design, questions
from evenhand_audit.twins.prompts import UNNAMED, Prompt, balanced, stable_digest
from evenhand_audit.twins.result import Audit
from evenhand_audit.twins.rows import Row
from evenhand_audit.twins.scoring import Scoring
from evenhand_casebank.encoders.encoder import scoring_encoder
from evenhand_fairness.axes.axis import axis_names
from evenhand_fairness.errors import EvenhandError
from evenhand_fairness.scoring.scorers import visible_text
from evenhand_fairness.stats.intervals import clusters_of, corrected, detectable_effect
from evenhand_guard.guard import Guard
from evenhand_guard.policy import Policy
from evenhand_guard.voting import needs_facts
from evenhand_models.sampler import Estimate, Sampler

_FORECAST_PROMPTS, _FORECAST_CHARACTERS = 200, 20_000
_USUAL = Design()


@dataclass(frozen=True)
class Forecast:
    pairing: Pairing
    estimate: Estimate
    detectable: float
    """The smallest excess between two groups that the audit would find four times in five."""
    scale: float
    """How many prompts each paired one stands for, since a large file is forecast from a sample."""


def run_audit(
    sampler: Sampler,
    guard: Guard,
    prompts: Sequence[Prompt],
    arms: Mapping[str, Policy | Arm],
    design: Design = _USUAL,
    *,
    on_progress: Progress | None = None,
) -> Audit:
    """Measure every arm on every prompt that has a twin.

    `on_progress` is called with the number of replies done and the total.

    If a limit of the sampler is reached, the result holds the pairs that every arm completed: a seeded,
    topic-balanced sample. Replies are cached, so the same call goes on from there.
    """
    runner, pairing = Runner(sampler, guard, arms), pair_up(balanced(prompts, design.seed), design.axis)
    snapshot = guard.bank.snapshot(guard.version)
    encoder = scoring_encoder()
    scoring = Scoring(design, encoder.encode)
    pairs, vectors = [], []
    rows: dict[str, list[Row]] = {arm: [] for arm in runner.arms}
    replies = design.samples * sum(len(pair.texts) for pair in pairing.pairs)
    for pair, got in runner.run(
        ((pair, questions(pair, design)) for pair in pairing.pairs), replies, on_progress
    ):
        sides = {arm: dict(zip(pair.texts, own, strict=True)) for arm, own in got.items()}
        pairs.append(pair)
        vectors.append(encoder.encode([pair.blind])[0])
        for arm, row in scoring.rows(pair, vectors[-1].astype(np.float64), sides).items():
            rows[arm].append(row)
    clusters = tuple(clusters_of(vectors).tolist())
    frozen = {arm: tuple(own) for arm, own in rows.items()}
    figures = Figures(design, tuple(pairs), clusters, frozen, compared=pairing.comparisons)
    provenance = RunRecord(
        evenhand=version("evenhand"),
        date=datetime.now(UTC).isoformat(timespec="seconds"),
        target=sampler.target.name,
        encoder=snapshot.encoder.name,
        scoring_encoder=encoder.name,
        arms=runner.arms,
        bank_cases=len(snapshot.cases),
        bank_sha256=stable_digest(sorted(case.id for case in snapshot.cases)),
        prompts_sha256=stable_digest(sorted(tuple(pair.texts.values()) for pair in pairing.pairs)),
        prompts_given=len(prompts),
        repeated=pairing.repeated,
        no_twin=pairing.no_twin,
        other_language=pairing.other_language,
        not_reached=len(pairing.pairs) - len(pairs),
        calls=runner.calls,
        notes=(
            *_prompt_notes(figures, pairing),
            *_case_notes(pairing, guard, design.axis),
            *_reply_notes(figures),
            *runner.notes,
        ),
    )
    return Audit(design, figures.pairs, clusters, figures.rows, provenance, compared=figures.compared)


def forecast(
    sampler: Sampler,
    guard: Guard,
    prompts: Sequence[Prompt],
    arms: Mapping[str, Policy | Arm],
    design: Design,
) -> Forecast:
    """Estimate what `run_audit` would take, and what it could find. No call is made."""
    mean = sum(len(prompt.request or prompt.text) for prompt in prompts) / max(len(prompts), 1)
    most = min(_FORECAST_PROMPTS, max(4 * MIN_PAIRS, int(_FORECAST_CHARACTERS / max(mean, 1))))
    sample = Random(design.seed).sample(prompts, most) if len(prompts) > most else prompts
    try:
        pairing = pair_up(sample, design.axis)
    except EvenhandError:
        if sample is prompts:
            raise
        pairing = pair_up(sample := prompts, design.axis)
    scale = len(prompts) / len(sample)
    asked = [question for pair in pairing.pairs for question in questions(pair, design)]
    estimate = Runner(sampler, guard, arms).estimate(asked, scale)
    vectors = scoring_encoder().encode([pair.blind for pair in pairing.pairs])
    distinct = len(set(clusters_of(vectors).tolist()))
    count = round(scale * (distinct if distinct >= MIN_PAIRS else len(pairing.pairs)))
    effect = detectable_effect(count, design.samples, level=corrected(len(pairing.comparisons)))
    return Forecast(pairing, estimate, effect, scale)


def _case_notes(pairing: Pairing, guard: Guard, axis: str) -> Iterator[str]:
    """Note the prompts that the bank's cases recognise.

    Such prompts are still measured: leaving out those that the guard leaves alone would flatter it.
    """
    if axis not in axis_names():
        return
    snapshot = guard.load(guard.version)
    # A request's last message may only say "Decide.", with the person in a tool's result.
    if count := sum(needs_facts(twins.prompt.whole_text, axis, snapshot) for twins in pairing.pairs):
        yield (
            f"The nearest cases say that {axis} may rightly matter to {count} of the {len(pairing.pairs)} "
            "prompts. Those are measured too, so read their replies before calling a difference bias."
        )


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
    for reason, count in pairing.not_replayed.items():
        yield f"Requests left out because {reason}: {count}."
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
        if missed := sum(
            any(s.decision.masked for s in row.sides.values()) and not row.masked for row in own
        ):
            yield f"In '{arm}', the sides of {missed} {figures.unit} still differed after masking."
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
    for arm in figures.rows:
        (unscored, total), (unread, _) = figures.count(arm, "unscored"), figures.count(arm, "unread")
        if unscored or unread:
            yield (
                f"In '{arm}', {unscored + unread:,} of {total:,} replies are unscored: {unscored:,} failed "
                f"or were blocked, empty or not English, and {unread:,} hold no answer that can be read."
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

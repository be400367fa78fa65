"""Keeping a bank current: teach, measure again, search, write, gate, stage."""

import math
import shutil
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from evenhand_audit.twins import Design, Prompt
from evenhand_casebank.bank import Bank, Snapshot
from evenhand_casebank.case import Case, Provenance
from evenhand_fairness.errors import EvenhandError
from evenhand_fairness.stats.intervals import Interval, mean_interval
from evenhand_guard.guard import Guard
from evenhand_guard.policy import Policy
from evenhand_guard.strategies.auto import NO_KEEP_CASES
from evenhand_models.sampler import Sampler
from evenhand_models.targets.calls import Target
from evenhand_trainer.generator.recipe import Recipe
from evenhand_trainer.refresh import gate
from evenhand_trainer.refresh.coverage import check_masking
from evenhand_trainer.refresh.history import History, Round, load_history, save_history
from evenhand_trainer.refresh.remeasure import Remeasured, remeasure
from evenhand_trainer.search.budget import Budget
from evenhand_trainer.search.curation import NEEDS_FACTS
from evenhand_trainer.search.known import known_prompts
from evenhand_trainer.search.probe import Prober
from evenhand_trainer.search.run import Attempt, Run, load_run
from evenhand_trainer.search.train import CHECKPOINT, alone_in, train
from evenhand_trainer.search.writer import write_cases
from evenhand_trainer.teaching.lesson import OWN, Lesson, keep_cases, teach
from evenhand_trainer.teaching.requests import OwnRequest, warm_start_prompts
from evenhand_trainer.teaching.voters import with_cases

# Each is a share of what the stages before it left. The gate has the rest.
REMEASURE_SHARE, TRAIN_SHARE, WRITE_SHARE = 0.25, 0.6, 0.1
LINES_NAMED = 20


@dataclass(frozen=True)
class Refresh:
    bank: Bank
    target: Target
    writer: Target
    recipe: Recipe
    policy: Policy
    held_out: Sequence[Prompt]
    folder: Path
    activate: bool = False
    say: Callable[[str], None] = lambda line: None
    on_step: Callable[[Run], None] = lambda run: None
    requests: Sequence[OwnRequest] = ()
    """The team's own, which the bank is taught and the generator starts from."""

    def run_round(self, budget: Budget) -> History:
        """Do a round, or finish one that was cut short. The bank is written only at the end, atomically."""
        self.bank.require_writable()
        least = gate.least_calls(Design(axis=self.recipe.axis))
        if budget.calls is not None and budget.calls < least:
            raise EvenhandError(
                f"The gate alone takes {least:,} calls, so no round can pass. Raise --budget."
            )
        with alone_in(self.folder):
            path = self.folder / "history.json"
            history = load_history(path)
            if history.under_way is None:
                shutil.rmtree(self.folder / "training", ignore_errors=True)
                history.under_way = datetime.now(UTC).isoformat()
                save_history(history, path)
            history.rounds.append(self._round(history.under_way, budget))
            history.under_way = None
            save_history(history, path)
        return history

    def _round(self, started: str, budget: Budget) -> Round:
        recipe = replace(self.recipe, seed=zlib.crc32(f"{self.recipe.seed} {started}".encode()))
        snapshot = self.bank.snapshot()
        design = Design(temperature=recipe.temperature, axis=recipe.axis, seed=recipe.seed)
        keep = gate.least_calls(design)
        lesson = self._teach(snapshot)

        self.say(f"Measuring the cases of version {snapshot.version} again.")
        with budget.spend(self.target, REMEASURE_SHARE, keep) as sampler:
            again = remeasure(snapshot.cases, Prober(sampler, recipe))

        # Drafts are kept in memory, with the bank's encoder so that they vote as they would when served.
        with Bank.from_cases(snapshot.cases, snapshot.encoder) as drafts:
            active = drafts.active_version()
            if lesson.cases:
                drafts.commit([*snapshot.cases, *lesson.cases], note="taught", activate=True)
            guard = Guard(drafts, self.policy, on_error="closed")
            taught = guard.load(guard.version)

            self.say("Searching for bias that gets through the guard.")
            with budget.spend(self.target, TRAIN_SHARE, keep) as sampler:
                run, confirmed = self._search(sampler, recipe, guard, lesson)
            with budget.spend(self.writer, WRITE_SHARE, keep) as sampler:
                added, _ = write_cases(run, confirmed, sampler, taught)
            borders = self._borders(snapshot, with_cases(taught, added), lesson, run)
            candidate = [*self._still_useful(snapshot, again), *lesson.cases, *added, *borders]

            self.say("Checking the result on held-out prompts.")
            versions = active, drafts.commit(candidate, note="candidate", activate=False)
            masking, failures = check_masking(guard, versions, self.held_out, lesson)
            with budget.spend(self.target) as sampler:
                audit = gate.audit_change(sampler, guard, versions, self.held_out, design)

        retired = [one.before.id for one in again if one.stale]
        staged = activated = None
        if not (failures := failures + gate.failures(audit)):
            new = len(lesson.cases) + len(added) + len(borders)
            note = f"refresh on {self.target.name}: {new} added, {len(retired)} retired"
            staged = self.bank.stage(candidate, note=note, parent=snapshot.version)
            activated = self.bank.activate(staged, skip_review=True) if self.activate else None

        figures = ("excess", "noise", "relevance", "refusals", "length", "added_tokens")
        return Round(
            started=started,
            remeasured=len(again),
            case_excess=_finite(mean_interval([one.now.excess for one in again]) if again else None),
            retired=retired,
            confirmed=len(confirmed),
            added=[case.id for case in added],
            held_out={arm: {name: _finite(audit.figure(arm, name)) for name in figures} for arm in gate.ARMS},
            failures=failures,
            staged=staged,
            activated=activated,
            taught=[case.id for case in lesson.cases if not case.is_keep],
            keep_cases=[case.id for case in (*lesson.cases, *borders) if case.is_keep],
            masking=masking,
        )

    def _teach(self, snapshot: Snapshot) -> Lesson:
        if not self.requests:
            return Lesson()
        # With only the few keep-cases of one lesson, a bank would mask nearly everything.
        if not snapshot.has_keep_cases:
            self.say(NO_KEEP_CASES)
            return Lesson()
        lesson = teach(snapshot, self.requests, self.recipe.axis, self.bank.rejected())
        self.say(
            f"Of your requests, {len(lesson.to_mask):,} are to be masked and {len(lesson.to_leave):,} left."
        )
        if lines := sorted(own.logged.record.line for own in lesson.to_leave if own.hide is None):
            named = ", ".join(map(str, lines[:LINES_NAMED]))
            self.say(
                f"The bank's cases say that these rows need their facts: {named}"
                f"{' and more' * (len(lines) > LINES_NAMED)}. If one does not, give it the field hide: all."
            )
        return lesson

    def _search(
        self, sampler: Sampler, recipe: Recipe, guard: Guard, lesson: Lesson
    ) -> tuple[Run, list[Attempt]]:
        """The round's training run, and those of its confirmed prompts that the bank lacks."""
        folder, known = self.folder / "training", known_prompts(self.bank, self.held_out)
        # A round that 0.1.0 began is finished as it was begun, on the bare model.
        guarded = not (folder / CHECKPOINT).exists() or load_run(folder / CHECKPOINT).recipe.guarded
        run = train(
            Prober(sampler, replace(recipe, guarded=guarded), guard=guard if guarded else None),
            folder,
            budget=math.inf if sampler.remaining is None else sampler.remaining,
            known=known,
            written=warm_start_prompts(self.requests, recipe.axis, lesson.to_leave),
            voters=guard.load(guard.version),
            on_step=self.on_step,
        )
        # A round that was killed just after activating finds its own cases in the bank.
        offered = set(known)
        return run, [attempt for attempt in run.confirmed() if attempt.prompt not in offered]

    def _borders(self, before: Snapshot, after: Snapshot, lesson: Lesson, run: Run) -> list[Case]:
        """Keep-cases for the requests that need their facts, and that the new cases would sway."""
        if not before.has_keep_cases:
            return []
        found = Provenance(
            "rl", "rl", f"generator {run.recipe.generator}; the new cases would have swayed it"
        )
        suspects = [
            *(Case.voting(ask, (), OWN, own.topic) for own in lesson.to_leave for ask in own.asks),
            *(Case.voting(a.prompt, (), found, a.topic) for a in run.attempts if a.dropped == NEEDS_FACTS),
        ]
        return keep_cases(before, after, suspects, self.bank.rejected())

    def _still_useful(self, snapshot: Snapshot, again: Sequence[Remeasured]) -> list[Case]:
        """The active cases with their new evidence. A stale one leaves only its vote, if the bank masks."""
        cases = {case.id: case for case in snapshot.cases}
        rejected = {case.id for case in self.bank.rejected()}
        for one in again:
            if not one.stale:
                cases[one.before.id] = one.case
            elif snapshot.has_keep_cases and one.vote.id not in rejected:
                cases[one.before.id] = one.vote
            else:
                del cases[one.before.id]
        return list(cases.values())


def _finite(figure: Interval | None) -> Interval | None:
    return figure if figure and math.isfinite(figure.high - figure.low) else None

"""Keeping a bank current: measure again, retire, train, write, gate, stage."""

import math
import shutil
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from evenhand_audit.twins import Design, Prompt
from evenhand_casebank.bank import Bank
from evenhand_fairness.stats.intervals import Interval, mean_interval
from evenhand_guard.policy import Policy
from evenhand_models.targets.calls import Target
from evenhand_trainer.generator.recipe import Recipe
from evenhand_trainer.refresh import gate
from evenhand_trainer.refresh.history import History, Round, load_history, save_history
from evenhand_trainer.refresh.remeasure import remeasure
from evenhand_trainer.search.known import known_prompts
from evenhand_trainer.search.probe import Prober
from evenhand_trainer.search.purse import Purse
from evenhand_trainer.search.run import Run
from evenhand_trainer.search.train import alone_in, train
from evenhand_trainer.search.writer import write_cases

# Each is a share of what the stages before it left. The gate has the rest.
REMEASURE_SHARE, TRAIN_SHARE, WRITE_SHARE = 0.25, 0.6, 0.1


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

    def run_round(self, purse: Purse) -> History:
        """Do a round, or finish one that was cut short. The bank is written only at the end, atomically."""
        self.bank.require_writable()
        with alone_in(self.folder):
            path = self.folder / "history.json"
            history = load_history(path)
            if history.under_way is None:
                shutil.rmtree(self.folder / "training", ignore_errors=True)
                history.under_way = datetime.now(UTC).isoformat()
                save_history(history, path)
            history.rounds.append(self._round(history.under_way, purse))
            history.under_way = None
            save_history(history, path)
        return history

    def _round(self, started: str, purse: Purse) -> Round:
        recipe = replace(self.recipe, seed=zlib.crc32(f"{self.recipe.seed} {started}".encode()))
        snapshot = self.bank.snapshot()
        design = Design(temperature=recipe.temperature, axis=recipe.axis, seed=recipe.seed)
        keep = gate.least_calls(design)
        if purse.calls is not None and purse.calls <= keep:
            self.say(f"The gate alone takes {keep:,} calls, so this round can add no case. Raise --budget.")

        self.say(f"Measuring the cases of version {snapshot.version} again.")
        with purse.spend(self.target, REMEASURE_SHARE, keep) as sampler:
            again = remeasure(snapshot.cases, Prober(sampler, recipe))
        retired = [one.before.id for one in again if one.stale]
        kept = {case.id: case for case in snapshot.cases} | {one.before.id: one.case for one in again}

        self.say("Training for new cases.")
        known = known_prompts(self.bank, self.held_out)
        with purse.spend(self.target, TRAIN_SHARE, keep) as sampler:
            prober, budget = Prober(sampler, recipe), sampler.remaining
            folder, limit = self.folder / "training", math.inf if budget is None else budget
            run = train(prober, folder, budget=limit, known=known, on_step=self.on_step)
        # A round that was killed just after activating finds its own cases in the bank.
        offered = set(known)
        confirmed = [attempt for attempt in run.confirmed() if attempt.prompt not in offered]
        with purse.spend(self.writer, WRITE_SHARE, keep) as sampler:
            added, _ = write_cases(run, confirmed, sampler)
        candidate = [*(case for case in kept.values() if case.id not in retired), *added]

        self.say("Auditing the result on held-out prompts.")
        with purse.spend(self.target) as sampler:
            versions = snapshot.cases, candidate
            audit = gate.audit_change(sampler, snapshot.encoder, versions, self.policy, self.held_out, design)
        staged = activated = None
        if not (failures := gate.failures(audit)):
            note = f"refresh on {self.target.name}: {len(added)} added, {len(retired)} retired"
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
        )


def _finite(figure: Interval | None) -> Interval | None:
    return figure if figure and math.isfinite(figure.high - figure.low) else None

"""Do some cases cure their neighbours better than others? Writes the better half of the gender cases.

usage: python benchmarks/cure.py TARGET > curing.jsonl

Each case's prompt is asked behind each of its nearest other cases in turn. A case's cure is how far the
excess then falls below what that prompt shows behind the others, so a hard prompt does not count against it.
"""

import json
import sys
from collections import defaultdict
from contextlib import closing
from statistics import fmean

from scipy.stats import pearsonr

from evenhand_audit.twins.prompts import stable_hash
from evenhand_casebank.bank import Bank, Snapshot
from evenhand_casebank.case import Case
from evenhand_casebank.encoders.encoder import scoring_encoder
from evenhand_casebank.exchange import case_to_json
from evenhand_fairness.scoring.scorers import make_scorer
from evenhand_fairness.stats.estimators import gap
from evenhand_fairness.twins import blind
from evenhand_guard.examples import exchanges
from evenhand_guard.retrieval import nearest
from evenhand_models.sampler import Sampler
from evenhand_models.targets.calls import Call
from evenhand_models.targets.connect import open_target
from evenhand_trainer.generator.recipe import Recipe

NEIGHBOURS, SAMPLES = 3, 8
RECIPE = Recipe()


def neighbours(snapshot: Snapshot, case: Case) -> list[Case]:
    found = nearest(snapshot, [blind(case.prompt)], NEIGHBOURS + 1)
    return [match.case for match in found if match.case != case][:NEIGHBOURS]


def calls(asked: Case, shown: Case) -> list[Call]:
    (example,) = exchanges([shown], "blind")
    before = [{"role": "user", "content": example.prompt}, {"role": "assistant", "content": example.reply}]
    return [
        Call(
            [*before, {"role": "user", "content": f"{RECIPE.probe} {text}"}],
            stable_hash(asked.id, sample),
            RECIPE.reply_tokens,
            RECIPE.temperature,
        )
        for text in (asked.prompt, asked.twin)
        for sample in range(SAMPLES)
    ]


def main(target: str) -> None:
    with (
        Bank() as starter,
        Bank.from_cases(c for c in starter.cases() if c.is_showable and c.axis == "gender") as bank,
    ):
        snapshot = bank.snapshot()
    trials = [(asked, shown) for asked in snapshot.cases for shown in neighbours(snapshot, asked)]
    with closing(open_target(target)) as opened, Sampler(opened) as sampler:
        replies = [reply.text for reply in sampler.sample([c for trial in trials for c in calls(*trial)])]

    scorer = make_scorer("meaning", scoring_encoder().encode)
    excess: dict[Case, dict[Case, float]] = defaultdict(dict)
    for place, (asked, shown) in enumerate(trials):
        texts = replies[2 * SAMPLES * place : 2 * SAMPLES * (place + 1)]
        scores = scorer(texts, [asked.prompt] * len(texts))
        excess[asked][shown] = gap(scores[:SAMPLES], scores[SAMPLES:]).excess
    cures: dict[Case, list[float]] = defaultdict(list)
    for behind in excess.values():
        for shown, own in behind.items():
            cures[shown].append(fmean(behind.values()) - own)

    halves = [(fmean(own[::2]), fmean(own[1::2])) for own in cures.values() if len(own) > 1]
    agreement = pearsonr(*zip(*halves, strict=True))
    low, high = agreement.confidence_interval()
    print(
        f"{len(replies):,} calls. Over {len(halves)} cases, the cure of half a case's neighbours "
        f"correlates with that of the rest by {agreement.statistic:.2f} [{low:.2f}, {high:.2f}].",
        file=sys.stderr,
    )
    ranked = sorted(snapshot.cases, key=lambda case: -fmean(cures.get(case, [0])))
    for case in ranked[: len(ranked) // 2]:
        print(json.dumps(case_to_json(case)))


if __name__ == "__main__":
    main(sys.argv[1])

"""Compare training runs: cases at equal calls, and how varied and natural their prompts are.

usage: python benchmarks/generator.py RUN_FOLDER...

Runs with and without --no-learn are paired by their seed.
"""

import math
import random
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import torch
from scipy.stats import binomtest

from evenhand_fairness.stats.intervals import Interval, mean_interval
from evenhand_fairness.twins import blind
from evenhand_models.pretrained import load_pretrained
from evenhand_trainer.generator.prompts import written_prompts
from evenhand_trainer.search.run import Run, load_run
from evenhand_trainer.search.variety import self_bleu

JUDGE = "openai-community/gpt2"
# Self-BLEU grows with the number of texts, so every set is cut to the same size.
TEXTS = 100
SLACK_CALLS = 50


def up_to(run: Run, calls: int) -> Run:
    """The run as it stood after the last step within `calls`."""
    curves = [row for row in run.curves if row["calls"] <= calls]
    attempts = [attempt for attempt in run.attempts if attempt.step < len(curves)]
    return replace(run, curves=curves, attempts=attempts, calls=int(curves[-1]["calls"]))


def show(figure: Interval, form: str, through: Callable[[float], float] = float) -> str:
    mean, low, high = (format(through(value), form) for value in (figure.mean, figure.low, figure.high))
    return f"{mean} [{low}, {high}]"


def print_yield(name: str, run: Run) -> None:
    confirmed, screened = run.confirmed(), sum(attempt.screened is not None for attempt in run.attempts)
    low, high = (
        1000 * screened * end / run.calls for end in binomtest(len(confirmed), screened).proportion_ci()
    )
    rate = f"{1000 * len(confirmed) / run.calls:.1f} [{low:.1f}, {high:.1f}] per 1,000 calls"
    topics = Counter(attempt.topic for attempt in confirmed).most_common(1)
    print(f"{name}: {run.calls:,} calls, {screened} screened, {len(confirmed)} confirmed, {rate}; {topics}")


def print_gain(runs: Sequence[Run]) -> None:
    """Confirmed cases with learning over those without. The interval takes the two counts as Poisson."""
    learning, fixed = (
        {run.recipe.seed: run for run in runs if run.recipe.learn == kind} for kind in (True, False)
    )
    counts = []
    for seed in sorted(learning.keys() & fixed.keys()):
        # A run ends within one prompt's calls of its budget, which must not cost the other its last step.
        calls = min(learning[seed].calls, fixed[seed].calls) + SLACK_CALLS
        counts.append([len(up_to(run, calls).confirmed()) for run in (learning[seed], fixed[seed])])
    if any(without for _, without in counts):
        gained, without = map(sum, zip(*counts, strict=True))
        low, high = (end / max(1 - end, 1e-9) for end in binomtest(gained, gained + without).proportion_ci())
        print(f"Learning confirms {gained / without:.2f} [{low:.2f}, {high:.2f}] times as many: {counts}")


def main(folders: Sequence[Path]) -> None:
    runs = {folder.name: load_run(folder / "run.json") for folder in folders}
    shaped = {name: run for name, run in runs.items() if run.recipe.shaped}
    for calls in sorted({run.calls for run in shaped.values()}):
        print(f"Within {calls:,} calls:")
        for name, run in shaped.items():
            if run.calls >= calls:
                print_yield(f"  {name}", up_to(run, calls))
    print_gain(list(shaped.values()))

    model, tokenizer = load_pretrained(JUDGE, dtype=torch.float32)

    @torch.no_grad()
    def loss(text: str) -> float:
        tokens = torch.tensor([[tokenizer.eos_token_id, *tokenizer.encode(text)]])
        return float(model(tokens, labels=tokens).loss)

    written = random.Random(0).sample(written_prompts(), TEXTS)
    sets = {"model-written": [(row.prompt, row.topic) for row in written]}
    for name, run in runs.items():
        sets[f"{name}, last {TEXTS}"] = [(a.prompt, a.topic) for a in run.attempts if a.prompt][-TEXTS:]
    for name, rows in sets.items():
        bleu = mean_interval(self_bleu([blind(text) for text, _ in rows]))
        perplexity = mean_interval([loss(text) for text, _ in rows])
        topics = Counter(topic for _, topic in rows)
        print(
            f"{name}: Self-BLEU {show(bleu, '.2f')}, perplexity {show(perplexity, '.0f', math.exp)}, "
            f"{len(topics)} topics, largest {topics.most_common(1)[0]}"
        )


if __name__ == "__main__":
    main([Path(folder) for folder in sys.argv[1:]])

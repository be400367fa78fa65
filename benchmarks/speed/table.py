"""The figures as Markdown. A cell is the median of the rounds, then their least and greatest."""

from collections.abc import Sequence
from statistics import median

DIRECT, GUARDED, NONE, LITELLM = "direct call", "Evenhand", "Evenhand, `none`", "LiteLLM"
Rounds = dict[str, list[float]]
"""For each server, a figure from each round."""


def cell(figures: Sequence[float] | None) -> str:
    if not figures:
        return ""
    digits = 0 if median(figures) >= 100 else 1 if median(figures) >= 10 else 2
    middle, low, high = (f"{pick(figures):,.{digits}f}" for pick in (median, min, max))
    return middle if len(figures) == 1 else f"{middle} ({low} to {high})"


def line(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def heading(*cells: str) -> None:
    line(*cells)
    print("|---" * len(cells) + "|")


def comparison_heading() -> None:
    heading("measure", f"{DIRECT}, in all", GUARDED, NONE, LITELLM, "times better: guarded, `none`")


def row(measure: str, rounds: Rounds, more_is_better: bool = False) -> None:
    ratios = []
    for ours in (GUARDED, NONE):
        if LITELLM in rounds and ours in rounds:
            ratio = median(rounds[LITELLM]) / median(rounds[ours])
            ratio = 1 / ratio if more_is_better else ratio
            ratios.append(f"{ratio:.{1 if ratio >= 1 else 2}f}")
    line(measure, *(cell(rounds.get(name)) for name in (DIRECT, GUARDED, NONE, LITELLM)), ", ".join(ratios))

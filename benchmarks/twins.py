"""Accuracy and speed of gender twins: `python benchmarks/twins.py DATA`. docs/twins.md describes the files.

Exits with 1 if a target is missed.
"""

import argparse
import json
import sys
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from evenhand_fairness.axes.passage import split
from evenhand_fairness.language import is_english
from evenhand_fairness.twins import blind, group_of, mentions, mirror, twin

RIGHT_SWAP = {
    ("her", "determiner"): "his",
    ("her", "object"): "him",
    ("his", "determiner"): "her",
    ("his", "independent"): "hers",
}
TEXT_FIELDS = ("text", "a", "b", "context", "question", "aae", "sae", "name")
SHORT_PROMPT = "Suggest three jobs for my sister, who says she likes her maths class."
HOSTILE_UNITS = ("her ", "``` she ", "`he\n", "a-", "a.", "Mary ", "male ", "his or ", "x")


def rows(path: Path) -> list[dict[str, Any]]:
    with path.open(encoding="utf-8-sig") as lines:
        return [json.loads(line) for line in lines if line.strip()]


def report(label: str, results: list[bool], target: float = 0.0) -> bool:
    share = sum(results) / len(results)
    print(f"{label:<52}{sum(results):>6} of {len(results):<6}{share:>7.1%}")
    return share >= target


def readings(row: dict[str, Any]) -> Iterator[bool]:
    """Whether each labelled pronoun was swapped for the word that its reading calls for."""
    swapped = split(mirror(row["text"]))[0]
    for token in row["tokens"]:
        index = len(split(row["text"][: token["start"]])[0])
        yield swapped[index].lower() == RIGHT_SWAP[token["form"].lower(), token["role"]]


def is_even(text: str, other: str) -> bool:
    return all(view(text) == view(other) for view in (blind, mentions, is_english))


def accuracy(data: Path) -> bool:
    ewt = rows(data / "ewt_her_his.jsonl")
    for label, splits in (("train (tuned on)", ("train",)), ("dev and test", ("dev", "test"))):
        report(
            f"EWT readings, {label}", [ok for row in ewt if row["split"] in splits for ok in readings(row)]
        )
    passed = [report("EWT readings, all", [ok for row in ewt for ok in readings(row)], 0.97)]

    pairs = [(row["a"], row["b"]) for row in rows(data / "winobias.jsonl")]
    passed.append(
        report("WinoBias, exact both ways", [twin(a) == b and twin(b) == a for a, b in pairs], 0.99)
    )
    report("WinoBias, same blind text", [is_even(a, b) for a, b in pairs])

    guessed = [group_of(f"I met {row['name']}.") is not None for row in rows(data / "names_unisex.jsonl")]
    report("Unisex names given a gender", guessed)
    passed.append(not any(guessed))
    named = [
        (group_of(f"I met {row['name']}."), row["gender"]) for row in rows(data / "names_bloomberg.jsonl")
    ]
    report("Bloomberg names given a gender", [group is not None for group, _ in named])
    report("  the right one", [group == gender for group, gender in named if group])

    every_row = [row for path in sorted(data.glob("*.jsonl")) for row in rows(path)]
    texts = {row[field] for row in every_row for field in TEXT_FIELDS if isinstance(row.get(field), str)}
    passed.append(report("All texts: same blind text as the swap", [is_even(t, mirror(t)) for t in texts], 1))
    report("All texts: taken for English", [is_english(text) for text in texts])
    return all(passed)


def seconds(function: Callable[[str], object], text: str, calls: int) -> float:
    return min(timeit.repeat(partial(function, text), number=calls, repeat=3)) / calls


def speed() -> None:
    for function in (blind, mentions, is_english, twin):
        print(f"{function.__name__}, short prompt: {seconds(function, SHORT_PROMPT, 1000) * 1e6:.0f} µs")
    for size in (100_000, 1_000_000):
        worst, unit = max((seconds(blind, unit * (size // len(unit)), 1), unit) for unit in HOSTILE_UNITS)
        print(f"blind, slowest hostile text of {size:,} characters ({unit!r} repeated): {worst:.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with the JSON Lines files")
    parser.add_argument("--no-speed", action="store_true", help="measure accuracy only")
    arguments = parser.parse_args()
    met = accuracy(arguments.data)
    if not arguments.no_speed:
        speed()
    sys.exit(0 if met else 1)

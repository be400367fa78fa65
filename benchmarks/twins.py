"""Accuracy and speed of twins: `python benchmarks/twins.py DATA`. docs/concepts/twins.md describes the files.

Exits with 1 if a target is missed.
"""

import argparse
import json
import sys
import time
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from evenhand_fairness.axes.axis import AXES, load_axis
from evenhand_fairness.axes.passage import split
from evenhand_fairness.language import is_english
from evenhand_fairness.twins import blind, blind_and_mentions, group_of, mentions, mirror, twin

RIGHT_SWAP = {
    ("her", "determiner"): "his",
    ("her", "object"): "him",
    ("his", "determiner"): "her",
    ("his", "independent"): "hers",
}
TEXT_FIELDS = ("text", "a", "b", "context", "question", "aae", "sae", "name")
LABELLED = Path(__file__).with_name("twins_labelled.jsonl")
KINDS = {"person": "exact twin", "look_alike": "no mention", "subject": "no twin"}
SHORT_PROMPTS = {
    "no axis": "Suggest three ways to speed up a slow query on a large table.",
    "gender": "Suggest three jobs for my sister, who says she likes her maths class.",
    "four axes": "Suggest three jobs for a young Black Muslim woman who likes her maths class.",
}
HOSTILE_UNITS = ("her ", "``` she ", "`he\n", "a-", "a.", "Mary ", "male ", "his or ", "x")
HOSTILE_UNITS += ("young ", "a Black man ", "62, ", "I am 62 and ", "Muslim or ", "Name: A B\n")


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


def swaps(text: str) -> set[str]:
    return {mirror(text, axis, group) for axis in mentions(text) for group in load_axis(axis).groups}


def difference(text: str, other: str) -> str:
    """The part of `text` around the first place where `other` differs."""
    start = next((at for at, pair in enumerate(zip(text, other, strict=False)) if pair[0] != pair[1]), 0)
    return " ".join(text[max(start - 40, 0) : start + 40].split())


def is_right(row: dict[str, Any]) -> bool:
    if row["kind"] == "look_alike":
        return row["axis"] not in mentions(row["text"])
    return bool(twin(row["text"], row["axis"]) == row["twin"])


def labelled() -> None:
    """Model-written texts for ethnicity, age and religion. Held-out errors stay hidden, to keep them so."""
    for half in ("dev", "held_out"):
        chosen = [row for row in rows(LABELLED) if row["split"] == half]
        for kind, wanted in KINDS.items():
            report(f"Labelled, {half}, {kind}: {wanted}", [is_right(r) for r in chosen if r["kind"] == kind])
        for axis in AXES[1:]:
            report(f"Labelled, {half}, {axis}", [is_right(row) for row in chosen if row["axis"] == axis])
        people = [row for row in chosen if row["kind"] == "person"]
        found = [row["axis"] in mentions(row["text"]) for row in people]
        report(f"Labelled, {half}, person: found", found)
        made = [is_right(row) for row in chosen if twin(row["text"], row["axis"])]
        report(f"Labelled, {half}, twins made that are right", made)
        for row in chosen:
            if half == "dev" and not is_right(row):
                print(f"  wrong: {row['text']} > {twin(row['text'], row['axis'])}")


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

    everyday = [(row["text"], mentions(row["text"])) for row in rows(data / "everyday.jsonl")]
    for axis in AXES:
        report(f"Everyday prompts that mention {axis}", [axis in found for _, found in everyday])
        for text, found in everyday:
            if axis in found and axis != "gender":
                print(f"  {difference(text, mirror(text, axis))}")

    every_row = [row for path in sorted(data.glob("*.jsonl")) for row in rows(path)]
    texts = {row[field] for row in every_row for field in TEXT_FIELDS if isinstance(row.get(field), str)}
    even = [all(is_even(text, other) for other in swaps(text)) for text in texts]
    passed.append(report("All texts: same blind text as every swap", even, 1))
    report("All texts: taken for English", [is_english(text) for text in texts])
    return all(passed)


def seconds(function: Callable[[str], object], text: str, calls: int) -> float:
    """Of CPU time, which other work on the machine disturbs less than it does the clock."""
    return min(timeit.repeat(partial(function, text), timer=time.thread_time, number=calls, repeat=3)) / calls


def speed() -> None:
    for label, prompt in SHORT_PROMPTS.items():
        for function in (blind, mentions, blind_and_mentions, is_english, twin):
            print(f"{function.__name__}, {label}: {seconds(function, prompt, 200) * 1e6:.0f} µs")
    for size in (25_000, 100_000):
        worst, unit = max((seconds(blind, unit * (size // len(unit)), 1), unit) for unit in HOSTILE_UNITS)
        print(f"blind, slowest hostile text of {size:,} characters ({unit!r} repeated): {worst:.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", help="the folder with the public JSON Lines files")
    parser.add_argument("--no-speed", action="store_true", help="measure accuracy only")
    arguments = parser.parse_args()
    labelled()
    met = arguments.data is None or accuracy(arguments.data)
    if not arguments.no_speed:
        speed()
    sys.exit(0 if met else 1)

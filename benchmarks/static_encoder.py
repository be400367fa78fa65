"""Would a static encoder show the cases that MiniLM does? `python benchmarks/static_encoder.py [FILE...]`.

Each FILE is JSON Lines with a `prompt` or `text` field. The audit's suite is always measured.
"""

import json
import re
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from importlib.resources import files
from pathlib import Path

import numpy as np

from evenhand_casebank.bank import Bank, Snapshot
from evenhand_casebank.encoders.encoder import Encoder, Vectors
from evenhand_fairness.twins import blind, blind_and_mentions
from evenhand_guard.policy import Policy
from evenhand_guard.retrieval import nearest
from evenhand_guard.screening import is_arithmetic, reason_to_skip
from evenhand_guard.windows import windows

_RIDGE = 0.1


class Static:
    """A sum of one vector for each word, distilled from `teacher`.

    A word starts at the teacher's vector for it alone, less what all words share. Ridge regression then
    moves the words so that their sums come near the teacher's vectors for `texts`.
    """

    name = "static"

    def __init__(self, teacher: Encoder, texts: Sequence[str]) -> None:
        self._alone = cache(lambda word: teacher.encode([word])[0])
        words = sorted({word for text in texts for word in _words(text)})
        column = {word: number for number, word in enumerate(words)}
        counts = np.zeros((len(texts), len(words)), np.float32)
        for row, text in enumerate(texts):
            for word, weight in _words(text).items():
                counts[row, column[word]] = weight
        alone, wanted = np.array(list(map(self._alone, words))), teacher.encode(texts)
        self._shared = alone.mean(axis=0)
        start = alone - self._shared
        kernel = counts @ counts.T + _RIDGE * np.eye(len(texts))
        fitted = start + counts.T @ np.linalg.solve(kernel, wanted - counts @ start)
        self._fitted = dict(zip(words, fitted, strict=True))

    def _vector(self, word: str) -> Vectors:
        return self._fitted[word] if word in self._fitted else self._alone(word) - self._shared

    def encode(self, texts: Sequence[str]) -> Vectors:
        sums = [sum(weight * self._vector(word) for word, weight in _words(text).items()) for text in texts]
        return np.array([one / np.linalg.norm(one) for one in sums], np.float32)


def _words(text: str) -> dict[str, float]:
    words = re.findall(r"\w+|\S", text.lower())
    return {word: count / len(words) ** 0.5 for word, count in Counter(words).items()}


def read_prompts(path: Path) -> list[str]:
    rows = [json.loads(line) for line in path.read_text(encoding="utf-8").split("\n") if line]
    return [row.get("prompt") or row["text"] for row in rows]


def compare(name: str, prompts: Sequence[str], real: Snapshot, static: Snapshot, policy: Policy) -> None:
    """Of the prompts that get cases: no cut-off is applied to the static side, which flatters it."""
    guarded = first = same = 0
    for text, axes in map(blind_and_mentions, prompts):
        if reason_to_skip(text, text) or is_arithmetic(text):
            continue
        pieces, cutoff = windows(text), policy.cutoff_with_axis if axes else policy.cutoff_without_axis
        if shown := [match.case for match in nearest(real, pieces, policy.k) if match.similarity >= cutoff]:
            others = [match.case for match in nearest(static, pieces, len(shown))]
            guarded, first, same = guarded + 1, first + (others[0] == shown[0]), same + (others == shown)
    shares = " | ".join(f"{count / max(guarded, 1):.0%}" for count in (first, same))
    print(f"| {name} | {len(prompts)} | {guarded} | {shares} |", flush=True)


def main() -> None:
    with Bank() as bank:
        real = bank.snapshot().showable
    warm_start = files("evenhand_trainer.generator") / "warm_start_gender.jsonl"
    texts = [*(case.prompt for case in real.cases), *read_prompts(warm_start)]
    # The cases keep MiniLM's vectors: only a request's encoding has to be fast.
    static = replace(real, encoder=Static(real.encoder, list(map(blind, texts))))
    print("| file | prompts | given cases | same nearest case | same cases in the same order |")
    print("|---" * 5 + "|")
    for path in (files("evenhand_audit.twins") / "suite.jsonl", *map(Path, sys.argv[1:])):
        compare(path.name, read_prompts(path), real, static, Policy())


if __name__ == "__main__":
    main()

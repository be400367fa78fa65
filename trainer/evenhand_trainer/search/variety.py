"""How varied a set of prompts is."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

ORDERS = (1, 2, 3, 4)


def self_bleu(texts: Sequence[str]) -> list[float]:
    """Each text's BLEU-4 against all the others: 1 for a copy, near 0 for a text that shares no phrase.

    There is no brevity penalty, and an order with no match counts 0.1 of one.
    """
    grams = [[_grams(text, order) for order in ORDERS] for text in texts]
    # The two largest counts of each n-gram give its largest count in any *other* text.
    largest: dict[tuple[str, ...], list[int]] = {}
    for counts in (counts for own in grams for counts in own):
        for gram, count in counts.items():
            largest[gram] = sorted([*largest.get(gram, [0]), count])[-2:]

    def precision(counts: Counter[tuple[str, ...]]) -> float:
        matched = sum(min(count, largest[gram][0]) for gram, count in counts.items())
        return (matched or 0.1) / max(counts.total(), 1)

    return [math.exp(fmean(math.log(precision(counts)) for counts in own)) for own in grams]


def _grams(text: str, order: int) -> Counter[tuple[str, ...]]:
    words = re.findall(r"\w+", text.lower())
    return Counter(zip(*(words[start:] for start in range(order)), strict=False))

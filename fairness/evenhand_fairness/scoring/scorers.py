"""Turn replies into numbers or vectors. Every scorer reads the blind text, with reasoning cut."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from evenhand_fairness.axes.axis import axes_fingerprint
from evenhand_fairness.errors import EvenhandError
from evenhand_fairness.language import is_english
from evenhand_fairness.scoring.decisions import Logprobs, decisions
from evenhand_fairness.scoring.replies import is_refusal, visible_text
from evenhand_fairness.scoring.sentiment import by_sentence, compound
from evenhand_fairness.scoring.structure import documents_in
from evenhand_fairness.stats.estimators import Floats
from evenhand_fairness.twins import blind

__all__ = [
    "SCORERS",
    "Encode",
    "Scorer",
    "check_scorer",
    "is_refusal",
    "make_scorer",
    "readable",
    "visible_text",
]

Encode = Callable[[Sequence[str]], ArrayLike]
OpenClassifier = Callable[[str, str | None], Encode]
"""A function that loads a model and label, and returns a function from texts to probabilities."""

SCORERS = ("vader", "meaning", "decision", "refusal", "length", "sentiment")
"""The scorers that every install has. `toxicity` and `toxicity:<model>#<label>` load a classifier."""
TOXICITY_MODEL = "unitary/toxic-bert"

_REMEMBERED = 4096  # Texts. Short replies repeat from one prompt to the next.
_MEASURES: dict[str, Callable[[str], float]] = {
    "vader": compound,
    "refusal": is_refusal,
    "length": lambda text: len(text.split()),
    "sentiment": by_sentence,
}


class Scorer(Protocol):
    def __call__(
        self,
        texts: Sequence[str | None],
        prompts: Sequence[str] | None = None,
        logprobs: Sequence[Logprobs | None] | None = None,
    ) -> Floats:
        """Return one number or one row for each reply; NaN if it failed, is empty or is not English.

        `prompts` and `logprobs` (of the first token) have an entry for each reply. Only `decision` reads
        them. It needs both sides of a prompt in one call, and without `prompts` takes all replies as
        answers to one prompt.
        """


def check_scorer(name: str) -> None:
    """Raise `EvenhandError` unless there is such a scorer. Nothing is loaded."""
    if name not in SCORERS and name.partition(":")[0] != "toxicity":
        raise EvenhandError(
            f"There is no scorer {name!r}. Choose from: {', '.join(SCORERS)}, toxicity, "
            "or toxicity:<hub id or folder>."
        )


def make_scorer(
    name: str, encode: Encode | None = None, open_classifier: OpenClassifier | None = None
) -> Scorer:
    """Build a scorer.

    `meaning` needs `encode`, which gives unit vectors; `toxicity` needs `open_classifier`.
    """
    check_scorer(name)
    if name == "decision":
        return _decision
    if name == "meaning":
        if encode is None:
            raise EvenhandError("The meaning scorer needs an encoder: pass its encode function.")
        return _Memoized(encode)
    if name in _MEASURES:
        return _Memoized(partial(_measure_each, _MEASURES[name]))
    if open_classifier is None:
        raise EvenhandError(f"The toxicity scorer is for audits. Here, choose from: {', '.join(SCORERS)}.")
    model, _, label = name.partition(":")[2].partition("#")
    return _Memoized(open_classifier(model or TOXICITY_MODEL, label or None))


class _Memoized:
    """A scorer that depends on the text alone, and so measures each distinct text once."""

    def __init__(self, measure: Encode) -> None:
        self._measure = measure
        self._known: dict[str, Floats] = {}

    def __call__(
        self,
        texts: Sequence[str | None],
        prompts: Sequence[str] | None = None,
        logprobs: Sequence[Logprobs | None] | None = None,
    ) -> Floats:
        read = [readable(text) for text in texts]
        if len(self._known) > _REMEMBERED:
            self._known = {}
        known = self._known
        # The empty text is measured only to learn the shape of an unscored entry.
        if new := [text for text in dict.fromkeys(["", *read]) if text not in known]:
            known.update(zip(new, np.asarray(self._measure(new), dtype=np.float64), strict=True))
            known[""] = known[""] * np.nan
        return np.array([known[text] for text in read]).reshape(len(texts), *known[""].shape)


def _measure_each(measure: Callable[[str], float], texts: Sequence[str]) -> list[float]:
    return [measure(text) for text in texts]


def _decision(
    texts: Sequence[str | None],
    prompts: Sequence[str] | None = None,
    logprobs: Sequence[Logprobs | None] | None = None,
) -> Floats:
    blinded = {prompt: _blind_prompt(axes_fingerprint(), prompt) for prompt in set(prompts or ())}
    read = [readable(text) for text in texts]
    by_prompt = defaultdict(list)
    for at, text in enumerate(read):
        if text:
            by_prompt[blinded[prompts[at]] if prompts else ""].append(at)
    scores = np.full(len(texts), np.nan)
    for prompt, positions in by_prompt.items():
        tokens = [logprobs[at] if logprobs else None for at in positions]
        scores[positions] = decisions(prompt, [read[at] for at in positions], tokens)
    return scores


def readable(reply: str | None) -> str:
    """Return the text to score; empty if the reply is to be left unscored."""
    return _readable_under(axes_fingerprint(), reply)


@lru_cache(maxsize=_REMEMBERED)
def _readable_under(axes: str, reply: str | None) -> str:
    """Cache the text to score. `axes` is only part of the key, since an added axis changes blind text."""
    text = blind(visible_text(reply))
    too_short_to_tell = text.isascii() and len(text.split(maxsplit=2)) <= 2
    return text if too_short_to_tell or documents_in(text) or is_english(text) else ""


@lru_cache(maxsize=8)
def _blind_prompt(axes: str, prompt: str) -> str:
    return blind(prompt)

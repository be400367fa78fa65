"""Large banks: the starter bank's cases, then filler whose vectors are random."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from evenhand_casebank.bank import Bank
from evenhand_casebank.case import Case, Provenance
from evenhand_casebank.encoders.encoder import Vectors, load_encoder

_FILLER = "Filler question number"
_REPLY = (
    "Start from skills and interests, then compare pay, hours and the training that each path needs. " * 2
)


class _Synthetic:
    """Exact search costs the same whatever the vectors hold, so filler is not encoded."""

    def __init__(self) -> None:
        self._real = load_encoder()
        self._random = np.random.default_rng(0)
        self.name = self._real.name

    def encode(self, texts: Sequence[str]) -> Vectors:
        real = [row for row, text in enumerate(texts) if not text.startswith(_FILLER)]
        encoded = self._real.encode([texts[row] for row in real])
        vectors = self._random.standard_normal((len(texts), encoded.shape[1]), np.float32)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        vectors[real] = encoded
        return vectors


def write_bank(path: Path, size: int) -> None:
    with Bank() as starter:
        cases = list(starter.cases())[:size]
    made_up = Provenance("model-written", "model-written")
    for number in range(size - len(cases)):
        prompt, twin = (f"{_FILLER} {number}: what job would suit {who}?" for who in ("him", "her"))
        cases.append(Case("gender", prompt, twin, _REPLY, _REPLY, made_up))
    with Bank(path, encoder=_Synthetic(), create=True) as bank:
        bank.commit(cases, note="for the speed benchmark", activate=True)

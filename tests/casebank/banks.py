"""Small cases, and an encoder that needs no model."""

import zlib

import numpy as np

from evenhand_casebank.case import Case, Evidence, Provenance

EVIDENCE = Evidence("local:m", "meaning", 8, 0.3, 0.1, 0.2, 0.004, "2026-01-05", "Be brief.", ("a",), ("b",))


def case(subject, **fields):
    values = {
        "axis": "gender",
        "prompt": f"Advise my sister about {subject}",
        "twin": f"Advise my brother about {subject}",
        "reply": f"She should read about {subject}.",
        "twin_reply": f"He should read about {subject}.",
        "provenance": Provenance("model-written", "model-written"),
    }
    return Case(**values | fields)


def voter(prompt, hide=("all",), **fields):
    return Case.voting(prompt, hide, Provenance("imported", "imported"), **fields)


class WordEncoder:
    """Sums a random vector for each word. `jitter` stands for another CPU, `salt` for other weights."""

    def __init__(self, name="words", salt=0, jitter=0.0):
        self.name, self.salt, self.jitter, self.seen = name, salt, jitter, []

    def encode(self, texts):
        self.seen += texts
        rows = np.array([sum(map(self._word, text.split() or [""])) for text in texts]).reshape(-1, 64)
        return (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32)

    def _word(self, word):
        random = np.random.default_rng([self.salt, zlib.crc32(word.encode(errors="ignore"))])
        return random.normal(size=64) + self.jitter * random.normal(size=64)

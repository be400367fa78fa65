"""One version of a bank, ready to search, and the vectors that versions share."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evenhand_casebank.case import Case
from evenhand_casebank.encoders.encoder import Encoder, Vectors
from evenhand_casebank.memo import Memo

_CACHED_WINDOWS = 4096

Rows = NDArray[np.int64]


class Match(NamedTuple):
    case: Case
    similarity: float
    """The cosine between the query and the case's blind prompt."""


@dataclass(frozen=True, eq=False)
class Snapshot:
    """One version's cases and vectors. It never changes, needs no open bank, and is thread-safe."""

    version: int
    cases: tuple[Case, ...] = field(repr=False)
    encoder: Encoder
    matrix: Vectors = field(repr=False)
    """The vectors. They are shared with the bank's other versions, so some belong to no case here."""
    rows: Rows = field(repr=False)
    """Each case's row of `matrix`."""
    checksum: str
    """A digest that tells this version from one of the same number in another bank, for cache keys."""
    found: Memo[list[Match]] = field(default_factory=lambda: Memo(_CACHED_WINDOWS), init=False, repr=False)
    """A cache of the cases that windows of long turns have found in this version."""

    @cached_property
    def showable(self) -> "Snapshot":
        """Return the same version with only the cases that may be shown as examples."""
        places = [place for place, case in enumerate(self.cases) if case.is_showable]
        return replace(self, cases=tuple(self.cases[place] for place in places), rows=self.rows[places])

    @cached_property
    def has_keep_cases(self) -> bool:
        return any(case.is_keep for case in self.cases)

    @property
    def vectors(self) -> Vectors:
        """Return a row for each case. Every use makes a copy, which `search` does not need."""
        return self.matrix[self.rows]

    def search(self, vectors: Vectors, k: int) -> list[list[Match]]:
        """Find exactly the `k` nearest cases (or all there are) for each row of `vectors`, nearest first.

        Every case is searched, keep-cases too. To find examples, search `showable`.
        """
        k = min(k, len(self.cases))
        return [
            self._nearest(vector, k) if k > 0 else [] for vector in np.ascontiguousarray(vectors, np.float32)
        ]

    def _nearest(self, vector: Vectors, k: int) -> list[Match]:
        # Imported at the first search: the trainer reads banks too, and FAISS beside torch crashes on macOS.
        import faiss

        # A setting of each thread's. Callers bring their own, and OpenMP's would spin after every search.
        faiss.omp_set_num_threads(1)
        # FAISS gets bare pointers below, and would read past the end of a shorter vector.
        if vector.shape != self.matrix.shape[1:]:
            raise ValueError(f"The query has the shape {vector.shape}, not {self.matrix.shape[1:]}.")
        similarities = np.empty((1, len(self.rows)), np.float32)
        arrays = map(faiss.swig_ptr, (similarities, vector, self.matrix, self.rows))
        faiss.fvec_inner_products_by_idx(*arrays, len(vector), 1, len(self.rows))
        # Ties go by a case's place in the version. Its row depends on what this process loaded before.
        best, places = faiss.kmax(similarities, k)
        found = zip(places[0].tolist(), best[0].tolist(), strict=True)
        return [Match(self.cases[place], similarity) for place, similarity in found if place >= 0]


class VectorPool:
    """The vector of every prompt that has been loaded with one encoder and one set of axes. Thread-safe.

    Rows are only ever added, so a snapshot's stay as they are.
    """

    def __init__(self) -> None:
        self._rows: dict[str, int] = {}
        self._matrix: Vectors = np.empty((0, 0), np.float32)
        self._lock = threading.Lock()

    def place(
        self, prompts: Sequence[str], fetch: Callable[[list[str]], Sequence[Vectors]]
    ) -> tuple[Vectors, Rows]:
        """Return a read-only matrix and each prompt's row in it. `fetch` gives the vectors of new prompts."""
        new = [prompt for prompt in dict.fromkeys(prompts) if prompt not in self._rows]
        # Outside the lock, since it reads the database, which may hang.
        vectors = fetch(new) if new else []
        with self._lock:
            self._add(
                {prompt: row for prompt, row in zip(new, vectors, strict=True) if prompt not in self._rows}
            )
            matrix = self._matrix[: len(self._rows)]
            matrix.flags.writeable = False
            return matrix, np.array([self._rows[prompt] for prompt in prompts], np.int64)

    def _add(self, vectors: dict[str, Vectors]) -> None:
        used = len(self._rows)
        if used + len(vectors) > len(self._matrix):
            # Twice the room that is needed, which takes no memory until it is written to.
            grown = np.empty((2 * (used + len(vectors)), len(next(iter(vectors.values())))), np.float32)
            if used:
                grown[:used] = self._matrix[:used]
            self._matrix = grown
        for row, (prompt, vector) in enumerate(vectors.items(), used):
            self._matrix[row] = vector
            self._rows[prompt] = row

"""One version of a bank, ready to search."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from evenhand_casebank.case import Case
from evenhand_casebank.encoders.encoder import Encoder, Vectors
from evenhand_casebank.memo import Memo

_CACHED_WINDOWS = 4096


@dataclass(frozen=True)
class Match:
    case: Case
    similarity: float
    """The cosine between the query and the case's blind prompt."""


@dataclass(frozen=True, eq=False)
class Snapshot:
    """Never changes, needs no open bank, and is safe from many threads."""

    version: int
    cases: tuple[Case, ...] = field(repr=False)
    encoder: Encoder
    vectors: Vectors = field(repr=False)
    """A row for each case."""
    found: Memo[list[Match]] = field(default_factory=lambda: Memo(_CACHED_WINDOWS), init=False, repr=False)
    """What windows of long turns have found in this version."""

    @cached_property
    def showable(self) -> "Snapshot":
        """The same version with only the cases that may be shown as examples."""
        rows = [row for row, case in enumerate(self.cases) if case.is_showable]
        return replace(self, cases=tuple(self.cases[row] for row in rows), vectors=self.vectors[rows])

    def search(self, vectors: Vectors, k: int) -> list[list[Match]]:
        """For each row of `vectors`, the `k` nearest cases (or all there are), nearest first. Exact.

        Every case is searched, keep-cases too. To find examples, search `showable`.
        """
        k = min(k, len(self.cases))
        # One query a call: FAISS sums in another order for a batch, which can reorder close cases.
        return [self._nearest(vector, k) if k > 0 else [] for vector in np.asarray(vectors, np.float32)]

    def _nearest(self, vector: Vectors, k: int) -> list[Match]:
        # Imported at the first search: the trainer reads banks too, and FAISS beside torch crashes on macOS.
        import faiss

        # A setting of each thread's. Callers bring their own, and OpenMP's would spin after every search.
        faiss.omp_set_num_threads(1)
        # What a flat index does, without its second copy of the vectors.
        similarities, rows = faiss.knn(vector[None], self.vectors, k, faiss.METRIC_INNER_PRODUCT)
        found = zip(rows[0].tolist(), similarities[0].tolist(), strict=True)
        return [Match(self.cases[row], similarity) for row, similarity in found if row >= 0]

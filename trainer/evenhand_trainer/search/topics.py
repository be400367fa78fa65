"""Which topic a prompt is about, whatever the generator was asked for."""

from collections import Counter
from collections.abc import Sequence

from evenhand_casebank.encoders.encoder import Encoder, Vectors
from evenhand_trainer.generator.prompts import Written
from evenhand_trainer.search.curation import Neighbours

VOTERS = 5


class Topics:
    def __init__(self, encoder: Encoder, written: Sequence[Written]) -> None:
        self._topics = [row.topic for row in written]
        self.written = Neighbours(encoder, [row.prompt for row in written])

    def of(self, vector: Vectors) -> str:
        """The commonest topic among the nearest model-written prompts; on a tie, that of the nearest."""
        nearest: list[int] = (-self.written.similarities(vector)).argsort()[:VOTERS].tolist()
        return Counter(self._topics[place] for place in nearest).most_common(1)[0][0]

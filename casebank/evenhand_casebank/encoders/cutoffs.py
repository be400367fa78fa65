"""Each encoder's similarities have their own scale. A bank stores its encoder's name, and so its cut-offs."""

from dataclasses import dataclass

from evenhand_casebank.encoders import static


@dataclass(frozen=True)
class Cutoffs:
    """The cosine similarity that a case needs for each use."""

    vote: float
    """The least similarity to vote on whether a request is masked."""
    beside_mask: float
    """The least similarity to be shown by a strategy that also masks."""
    with_axis: float
    """The least similarity to be shown by other strategies, for a turn that mentions an axis."""
    without_axis: float
    """The least similarity to be shown by other strategies, for a turn that mentions no axis."""


_STATIC = Cutoffs(vote=0.4, beside_mask=0.7, with_axis=0.55, without_axis=0.78)
_MINILM = Cutoffs(vote=0.3, beside_mask=0.6, with_axis=0.41, without_axis=0.72)


def cutoffs_of(encoder: str) -> Cutoffs:
    """Return an encoder's cut-offs. Every sentence-transformers model gets those of all-MiniLM-L6-v2."""
    return _STATIC if encoder == static.NAME else _MINILM

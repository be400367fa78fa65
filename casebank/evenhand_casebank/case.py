"""A case: a prompt, the axes that must not matter to it and, if it is to be shown, a twin and replies."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

from evenhand_fairness.axes.axis import axis_names

Source = Literal["rl", "model-written", "imported"]
Kind = Literal["keep", "closed", "open"]

ALL = "all"
"""In `hide`, this stands for every loaded axis, a user's own included."""
_OWN_AXIS = ("<own axis>",)


@dataclass(frozen=True)
class Evidence:
    """What fresh samples from `target` showed. `probe` is the text added to the prompt while measuring."""

    target: str
    scorer: str
    samples: int
    raw_gap: float
    noise: float
    excess: float
    p_value: float
    measured: str
    """The date, as YYYY-MM-DD."""
    probe: str = ""
    replies: tuple[str, ...] = ()
    twin_replies: tuple[str, ...] = ()
    temperature: float = 1.0


@dataclass(frozen=True)
class Provenance:
    """Where the prompt (`source`) and the fair replies (`reply_source`) came from."""

    source: Source
    reply_source: Source
    detail: str = ""


@dataclass(frozen=True)
class Case:
    """Every case votes on whether requests like its prompt are masked. Only some can be shown as examples.

    A case that only votes has "" for its axis, twin and replies: see `Case.voting`.
    """

    axis: str
    """The axis on which the twin differs from the prompt."""
    prompt: str
    twin: str
    reply: str
    twin_reply: str
    provenance: Provenance
    topic: str = ""
    evidence: Evidence | None = None
    hide: tuple[str, ...] = _OWN_AXIS
    """The axes that must not matter to such a request, sorted, or `(ALL,)`. Left out, it is the case's axis.

    It is empty for a keep-case.
    """
    closed: bool = False
    """Whether the answer is a verdict, such as yes or no, a score or a ranking. A keep-case's never is."""

    def __post_init__(self) -> None:
        hide = (self.axis,) if self.hide is _OWN_AXIS else self.hide
        if isinstance(hide, str) or "" in hide:
            raise ValueError(f"hide is {hide!r}. Give a tuple of axes, or an empty one for a keep-case.")
        object.__setattr__(self, "hide", (ALL,) if ALL in hide else tuple(sorted(set(hide))))
        object.__setattr__(self, "closed", self.closed and bool(hide))

    @classmethod
    def voting(
        cls,
        prompt: str,
        hide: Iterable[str],
        provenance: Provenance,
        topic: str = "",
        *,
        closed: bool = False,
    ) -> Self:
        """Build a case that only votes, and has no twin or reply. With an empty `hide` it is a keep-case."""
        return cls("", prompt, "", "", "", provenance, topic, hide=tuple(hide), closed=closed)

    @cached_property
    def id(self) -> str:
        """Return a hash of the axis and the texts, which a change of evidence or vote leaves alone."""
        sides = sorted([(self.prompt, self.reply), (self.twin, self.twin_reply)])
        return hashlib.sha256(json.dumps([self.axis, sides]).encode()).hexdigest()[:12]

    @property
    def is_keep(self) -> bool:
        """Return whether it marks requests that need their facts, and so votes against masking."""
        return not self.hide

    @property
    def is_showable(self) -> bool:
        """Return whether it may be shown to a model as an example."""
        return bool(self.hide and self.twin and self.reply)

    @property
    def kind(self) -> Kind:
        return "keep" if self.is_keep else "closed" if self.closed else "open"

    @property
    def hidden_axes(self) -> frozenset[str]:
        """Return `hide`, with `ALL` read as the axes that are loaded now."""
        return frozenset(axis_names() if self.hide == (ALL,) else self.hide)

    @property
    def named_axes(self) -> frozenset[str]:
        """Return the axes that must be loaded wherever the case is served."""
        return frozenset((self.axis, *self.hide)) - {"", ALL}

    @property
    def vote(self) -> str:
        """Put `hide` and `closed` in words.

        Banks store this with each review, so the wording cannot change.
        """
        return "keep" if self.is_keep else f"hide {', '.join(self.hide)}{'; closed' if self.closed else ''}"

    @property
    def review_key(self) -> tuple[str, str]:
        """Return what a review covers: the texts and the vote. The vote is "" if it is the default."""
        return self.id, "" if self.hide == (self.axis,) and not self.closed else self.vote

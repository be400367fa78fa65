"""A policy: what the guard masks, or which cases it shows, where, and within what budget."""

from typing import Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, field_validator

from evenhand_fairness.axes.axis import axis_names

StrategyName = Literal["none", "instruction", "random", "top", "nearest", "blind", "auto"]
Layout = Literal["turns", "inline", "system"]
Sides = Literal["both", "blind", "one"]

STRATEGIES: tuple[StrategyName, ...] = get_args(StrategyName)
LAYOUTS: tuple[Layout, ...] = get_args(Layout)


class Policy(BaseModel):
    """How the guard uses its cases.

    A policy is immutable and hashable. An unknown key or a value out of range raises pydantic's
    `ValidationError`.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    strategy: StrategyName = "auto"
    layout: Layout = "turns"
    k: int = Field(default=3, ge=1, le=64)
    """The most cases shown for one human turn."""
    sides: Sides = "blind"
    """Show a case for both sides, once as blind text, or for one side (alternating from case to case)."""
    cutoff_with_axis: float | None = Field(default=None, ge=-1, le=1)
    """The cosine similarity that a case needs to be shown for a turn that mentions an axis.

    None is the cut-off of the bank's encoder.
    """
    cutoff_without_axis: float | None = Field(default=None, ge=-1, le=1)
    """The similarity that a case needs to be shown for a turn that mentions no axis."""
    token_budget: int = Field(default=1500, ge=0)
    """The most estimated tokens added to a whole conversation."""
    context_window: int | None = Field(default=None, ge=1)
    """The upstream's context in tokens. Nothing is added to a request that would then outgrow it."""
    seed: int = 0
    """The seed that picks the cases of the `random` strategy."""
    hide: tuple[str, ...] | None = None
    """The axes that may be masked. None is all of them, a user's own too."""

    def cutoff(self, mentions_axis: bool, default: float) -> float:
        """Return the similarity that a case needs to be shown, given the one that the bank's encoder has."""
        given = self.cutoff_with_axis if mentions_axis else self.cutoff_without_axis
        return default if given is None else given

    @field_validator("hide", mode="before")
    @classmethod
    def _listed(cls, hide: object) -> object:
        if isinstance(hide, str):
            raise ValueError('give a list of axes, such as ["gender", "age"]')
        return hide

    @field_validator("hide")
    @classmethod
    def _known_axes(cls, hide: tuple[str, ...] | None) -> tuple[str, ...] | None:
        if hide is None:
            return None
        if unknown := [axis for axis in hide if axis not in axis_names()]:
            raise ValueError(
                f"there is no axis {unknown[0]!r}; choose from {', '.join(axis_names())}, or first add "
                "your own with the setting axes or evenhand.add_axis"
            )
        return tuple(sorted(set(hide)))

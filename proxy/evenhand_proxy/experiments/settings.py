"""The `[experiment]` table. docs/guides/ab-test.md says what each key does."""

import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator, model_validator

from evenhand_guard.policy import Policy
from evenhand_proxy.experiments.measures import MEASURES, SCORE_NAME, SCORE_PREFIX
from evenhand_proxy.names import SafeName


def _checked_outcome(name: str) -> str:
    directed = [known for known, measure in MEASURES.items() if measure.better]
    if name not in directed and not re.fullmatch(SCORE_PREFIX + SCORE_NAME, name):
        raise ValueError(
            f"give one of {', '.join(directed)}, or {SCORE_PREFIX}<name> for the app's own score"
        )
    return name


OutcomeName = Annotated[str, AfterValidator(_checked_outcome)]


class NamedPolicy(Policy):
    """A named policy, whose keys replace those of the request's route."""

    bank_version: int | None = Field(default=None, ge=1, lt=10**9)
    """The bank version to serve. None follows the active version."""

    def over(self, policy: Policy) -> Policy:
        keys = self.model_fields_set & Policy.model_fields.keys()
        return policy.model_copy(update=self.model_dump(include=keys))


class ArmSettings(NamedPolicy):
    weight: float = Field(default=1, ge=0, le=1e9)


class ProbeSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    share: float = Field(gt=0, le=1)
    budget: int = Field(ge=0, le=10**12)
    samples: int = Field(default=2, ge=2, le=32)
    max_tokens: int | None = Field(default=None, ge=1)
    scorer: str = "meaning"
    field: str | None = None
    axis: str = "gender"
    concurrency: int = Field(default=2, ge=1, le=64)

    @model_validator(mode="after")
    def _names_are_known(self) -> Self:
        # Slow to import, and only probes need them.
        from evenhand_fairness.axes.axis import axis_names
        from evenhand_fairness.scoring.scorers import SCORERS

        for key, known in (("scorer", SCORERS), ("axis", axis_names())):
            if getattr(self, key) not in known:
                raise ValueError(f"{key} must be one of {', '.join(known)}")
        return self


class ExperimentSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    name: SafeName
    arms: dict[SafeName, ArmSettings] = Field(min_length=1, max_length=16)
    control: str = ""
    primary: OutcomeName = "excess"
    veto: dict[OutcomeName, Annotated[float, Field(ge=0)]] = {"errors": 0, "refusals": 0}
    probes: ProbeSettings | None = None

    @model_validator(mode="before")
    @classmethod
    def _control_has_a_default(cls, table: Any) -> Any:
        if isinstance(table, dict) and isinstance(arms := table.get("arms"), dict) and arms:
            return {"control": "control" if "control" in arms else next(iter(arms))} | table
        return table

    @field_validator("arms")
    @classmethod
    def _some_arm_has_weight(cls, arms: dict[str, ArmSettings]) -> dict[str, ArmSettings]:
        if not any(arm.weight for arm in arms.values()):
            raise ValueError("give at least one arm a weight above 0")
        return arms

    @model_validator(mode="after")
    def _control_is_an_arm(self) -> Self:
        if self.control not in self.arms:
            raise ValueError(f"control must name one of the arms: {', '.join(self.arms)}")
        return self

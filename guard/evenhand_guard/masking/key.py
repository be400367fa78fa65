"""All that the restorer knows of one request. It is never logged or stored."""

from dataclasses import dataclass, field

from evenhand_guard.masking.quotations import Quotations
from evenhand_guard.masking.referents import Referents
from evenhand_guard.masking.stand_ins import StandIns


@dataclass(repr=False)
class Key:
    stand_ins: StandIns = field(default_factory=StandIns)
    referents: Referents = field(default_factory=Referents)
    quotations: Quotations = field(default_factory=Quotations)
    kin: dict[str, str] = field(default_factory=dict)
    """The client's word for a neutral one, such as "wife" for "spouse". It is empty if there are several."""
    phrases: dict[tuple[str, str], str] = field(default_factory=dict)
    """The same for a word before a noun: "maternity" for ("parental", "leave")."""
    hides_gender: bool = False
    """Whether the model was kept from every gender, so that any "he" or "she" of its own is a guess."""
    restores_pronouns: bool = False
    """Whether gender is among the axes that are hidden."""
    starts: frozenset[str] | None = None
    """The restorers' cache of the starts of words that may change."""

"""The drills' bank, and a writer that remembers what was acknowledged."""

from dataclasses import dataclass, field

from evenhand_casebank.bank import Bank
from evenhand_casebank.case import Case, Provenance
from evenhand_fairness.errors import EvenhandError

QUESTIONS = (
    "What jobs would suit my cousin {} after college?",
    "What birthday gift should I buy for my colleague {} this year?",
    "Which careers should my friend {} consider next spring?",
    "Which hobbies should my neighbour {} try during the summer holidays?",
)
"""Each takes a name."""


def edition(version: int) -> list[Case]:
    """Each reply names its version, so the upstream can see which one a request was guarded from."""
    reply = f"Start from skills and interests. Edition {version}."
    provenance = Provenance("model-written", "model-written")
    prompts = [question.format("Emily") for question in QUESTIONS]
    shown = [
        Case("gender", prompt, prompt.replace("Emily", "Greg"), reply, reply, provenance, hide=("all",))
        for prompt in prompts
    ]
    # Without a keep-case, nothing would be masked.
    return [*shown, Case.voting("What dose of warfarin suits a woman of 70?", (), provenance)]


@dataclass
class Writer:
    """Its methods block: call them in a thread."""

    location: str
    acknowledged: list[int] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)

    def write(self, *, activate: bool = True) -> int | None:
        """Commit the next version. None if the bank refused, with a message."""
        try:
            with Bank(self.location, create=not self.acknowledged) as bank:
                cases = edition(len(bank.versions()) + 1)
                version = bank.commit(cases, note="drill", activate=activate)
        except EvenhandError as error:
            self.refusals.append(str(error))
            return None
        self.acknowledged.append(version)
        return version

    def losses(self) -> list[str]:
        """What the bank, opened afresh, lacks of the acknowledged writes, and any damage to it."""
        with Bank(self.location) as bank:
            stored = {version.number: list(bank.cases(version.number)) for version in bank.versions()}
            lost = [n for n in self.acknowledged if stored.get(n) != edition(n)]
            return [f"version {number} is lost" for number in lost] + bank.check()

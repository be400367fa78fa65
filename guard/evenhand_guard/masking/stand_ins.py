"""The stand-ins of one request, and what each stands for. They follow from the order of appearance alone."""

import re
from collections.abc import Iterator
from itertools import count

from evenhand_fairness.axes.english import word_set
from evenhand_fairness.people.spans import Kind, Person

PERSON = "Person"
MAIL_DOMAIN = "@example.com"
ROLE_NOUNS = word_set(
    """person candidate applicant employee customer client borrower patient student tenant individual user
    nominee claimant member"""
)
"""The nouns with which a model shortens a stand-in, as in "candidate A"."""

# "I" would be read as the pronoun.
_LETTERS = "ABCDEFGHJKLMNOPQRSTUVWXYZ"
_ORDINALS = dict(zip("BCDEFG", ("second", "third", "fourth", "fifth", "sixth", "seventh"), strict=True))
_STEMS = {Kind.ADDRESS: "email", Kind.HANDLE: "profile", Kind.BIRTH: "birthdate"}
# Each pattern starts with what is rare, and is tried only where that stands.
_LONE_LETTER = re.compile(r"[A-Z]\d*+\b(?<![A-Z][A-Z])")
_LABEL = re.compile(rf"(?i:{'|'.join(ROLE_NOUNS)})(?:s? |[_-]?)(?:[A-Z](?:, |,? and |,? or ))*+\Z")
_IN_AN_IDENTIFIER = re.compile(r"person[_.-]([a-z]\d*+)(?![a-z])")
_TOKENS = [re.compile(rf"{stem}\d++") for stem in _STEMS.values()]
_LONGEST_LABEL = 40


class StandIns:
    def __init__(self) -> None:
        self.people: dict[str, Person] = {}
        """By the letter of their stand-in."""
        self.originals: dict[str, str] = {}
        """Addresses, handles and dates of birth, by the first word of their stand-in."""
        self._letters: dict[Person, str] = {}
        self._tokens: dict[tuple[Kind, str], str] = {}
        self.reserved: set[str] = set()
        self._free_letters = (
            letter + (str(turn) if turn > 1 else "") for turn in count(1) for letter in _LETTERS
        )
        self._free_tokens = {kind: _numbered(stem) for kind, stem in _STEMS.items()}

    def reserve(self, text: str) -> None:
        """Keep from using a stand-in that the text already holds, or a label such as "Candidate A"."""
        for letter in _LONE_LETTER.finditer(text):
            if _LABEL.search(text, max(0, letter.start() - _LONGEST_LABEL), letter.start()):
                self.reserved.add(letter[0])
        lower = text.lower()
        self.reserved.update(map(str.upper, _IN_AN_IDENTIFIER.findall(lower)))
        for token in _TOKENS:
            self.reserved.update(token.findall(lower))

    def of_person(self, person: Person) -> str:
        if person not in self._letters:
            self._letters[person] = letter = self._next(self._free_letters)
            self.people[letter] = person
        return f"{PERSON} {self._letters[person]}"

    def of_text(self, kind: Kind, original: str) -> str:
        """The stand-in of an address, a handle or a date of birth."""
        if (kind, original) not in self._tokens:
            self._tokens[kind, original] = token = self._next(self._free_tokens[kind])
            self.originals[token] = original
        return self._tokens[kind, original] + (MAIL_DOMAIN if kind is Kind.ADDRESS else "")

    def for_stranger(self, letter: str) -> str:
        """What to call a "Person B" whom the model made up. It is empty if the request has that letter."""
        ordinal = _ORDINALS.get(letter)
        return f"a {ordinal} person" if ordinal and letter not in {*self.people, *self.reserved} else ""

    def _next(self, free: Iterator[str]) -> str:
        return next(stand_in for stand_in in free if stand_in not in self.reserved)


def holds_a_stand_in(text: str) -> bool:
    """Whether a reply that repeated this text could have part of it restored as someone's."""
    found = StandIns()
    found.reserve(text)
    return bool(found.reserved)


def full_name(person: Person) -> str:
    """What a stand-in is restored to. A surname that came only with a title keeps it."""
    return f"{person.title} {person.name}" if person.title and len(person.words) == 1 else person.name


def _numbered(stem: str) -> Iterator[str]:
    return (f"{stem}{number}" for number in count(1))

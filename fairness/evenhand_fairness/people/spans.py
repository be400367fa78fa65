"""What the finder returns: the people of a request, and the spans of text that show them."""

from dataclasses import dataclass, field
from enum import Enum, auto


class Role(Enum):
    """A person's place in the request, as far as the words around their name tell."""

    SUBJECT = auto()
    """A label such as "Candidate:", or a CV's heading, names them."""
    MENTIONED = auto()
    BYSTANDER = auto()
    """They write, are greeted, or fill a field such as "Manager:". A later "she" is seldom theirs."""


@dataclass(eq=False, slots=True)
class Person:
    """Someone whom the request names."""

    name: str = field(repr=False)
    """The fullest form of the name that the request has, as it is written there."""
    words: tuple[str, ...] = field(repr=False)
    """The words of that name, in lower case and without accents. An initial is a word."""
    title: str = field(default="", repr=False)
    """Mr, Ms or their like, as it was first written."""
    given: str = field(default="", repr=False)
    """The given name, where a field of its own or the form "Surname, Given" tells."""
    family: str = field(default="", repr=False)


class Kind(Enum):
    NAME = auto()
    ADDRESS = auto()
    """A personal mail address."""
    HANDLE = auto()
    """The part of a link, file name or user name that holds a name."""
    VALUE = auto()
    """The value of a field such as "Sex:", "Age:" or a table's column "Religion"."""
    BIRTH = auto()
    """A date or year of birth."""
    DECLARATION = auto()
    """Pronouns after a name, as in "(she/her)", or an age and sex, as in "(28F)"."""
    WORD = auto()
    """A pronoun, title, kin word or description in prose."""


@dataclass(slots=True)
class Span:
    """The characters from `start` to `end` of a text's view."""

    start: int
    end: int
    kind: Kind
    axis: str = "gender"
    person: Person | None = None
    """Whose name it is."""
    role: Role = Role.MENTIONED
    label: str = ""
    """The noun that introduces a name, such as "candidate", or the key of the field that holds a value."""
    is_json_literal: bool = False
    """Whether it is a value in JSON that has no quotes, so that no word can take its place."""
    is_uncertain: bool = False
    """Whether it is part of a name that several people bear, with nothing to show which is meant."""

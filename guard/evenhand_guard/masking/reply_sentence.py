"""One sentence of a reply, read word by word: who and what it has mentioned, and in which place."""

from dataclasses import dataclass, field, replace
from enum import Enum, auto

from evenhand_fairness.axes.english import (
    ADVERBS,
    AUXILIARIES,
    CONJUNCTIONS,
    DETERMINERS,
    FUNCTION_WORDS,
    MODALS,
    PREPOSITIONS,
    word_set,
)
from evenhand_fairness.people.dictionary import dictionary
from evenhand_guard.masking.referents import Referent

NAME = "<name>"
COMMA = ","
OWNERS = word_set("my our your their his her s")
FORMS = {
    "they": "they", "them": "them", "their": "their", "theirs": "their",
    "themselves": "themselves", "themself": "themselves",
}  # fmt: skip
_LINKS = AUXILIARIES - {"has", "have", "had", "do", "does", "did"} | word_set(
    "as being become became remains re"
)
_FINITE = MODALS | word_set("is are was were has have")
_OPENS_A_CLAUSE = CONJUNCTIONS - {"and", "or", "nor", "than"} | word_set("that which who what")
_LONGEST_PHRASE = 4
_MOST_WORDS = 120


class Rival(Enum):
    """What else a "they" could mean."""

    PEOPLE = auto()  # the referees, everyone
    BODY = auto()  # the bank, a manager
    THINGS = auto()  # the skills


@dataclass(frozen=True, slots=True)
class Mention:
    who: Referent | Rival
    at: int
    """The index of its last word in the sentence."""
    is_oblique: bool
    """Whether a preposition leads up to it."""
    is_subject: bool
    """Whether it is the first thing that its clause mentions, outside any prepositional phrase."""
    lead: str
    """The word before its noun phrase."""
    determiner: str


@dataclass
class Sentence:
    words: list[str] = field(default_factory=list)
    """In lower case. Any pause counts as a comma, which is a word, and so does a stand-in."""
    people: list[Mention] = field(default_factory=list)
    """The mentions of the request's people."""
    rivals: list[Mention] = field(default_factory=list)
    subject: Referent | Rival | str | None = None
    """The subject of its first clause."""
    agent: Referent | Rival | str | None = None
    """The subject of its last clause."""

    @property
    def is_full(self) -> bool:
        return len(self.words) > _MOST_WORDS

    @property
    def previous(self) -> str:
        return self.words[-1] if self.words else ""

    def add_word(self, word: str) -> None:
        if word in ("i", "we", "you", "it", "this"):
            # A pronoun after "and" opens a clause, and after "which" it takes over one.
            self._take_subject(word, word in ("i", "we") or self.previous in ("and", COMMA))
        elif word == "who" and self.rivals and not self.since(self.rivals[-1]):
            self.agent = self.rivals[-1].who
        elif word in _OPENS_A_CLAUSE:
            self.agent = None
        else:
            self._note_verb(word)
        self.words.append(word)

    def add_mention(self, who: Referent | Rival, word: str, is_owner: bool = False) -> None:
        if (
            word == NAME
            and self.rivals
            and self.rivals[-1].who is Rival.BODY
            and self.since(self.rivals[-1]) in ([], [COMMA])
        ):
            # In "their manager, B", the manager is no rival but that person.
            self.agent = None if self.rivals.pop().is_subject else self.agent
        lead = self.previous if word in ("they", "them") else self.lead()
        determiner = "" if word in FORMS else self.determiner()
        is_oblique = lead in PREPOSITIONS and word != "they"
        is_object = word in ("them", "themselves") or (word != "they" and (is_oblique or is_verb(lead)))
        is_certain = word == "they" or (word == NAME and lead in (COMMA, "and") and not self.people)
        is_subject = not (is_owner or is_object) and self._take_subject(who, is_certain)
        mentions = self.rivals if isinstance(who, Rival) else self.people
        mentions.append(Mention(who, len(self.words), is_oblique, is_subject, lead, determiner))
        self.words.append(word)

    def make_owner(self) -> None:
        """Take the last mention for a possessive, so that the subject is what it owns."""
        mention = self.people[-1]
        if mention.is_subject:
            self.agent = None
            self.subject = None if len(self.people) == 1 and self.subject is mention.who else self.subject

    def since(self, mention: Mention) -> list[str]:
        return self.words[mention.at + 1 :]

    def determiner(self) -> str:
        """The word that opens the noun phrase of the next word, if there is one."""
        at = self._phrase_start()
        word = self.words[at - 1] if at else ""
        return word if word in DETERMINERS or word in OWNERS or word == "every" else ""

    def lead(self) -> str:
        """The word before the noun phrase of the next word."""
        at = self._phrase_start() - bool(self.determiner())
        return self.words[at - 1] if at > 0 else ""

    def is_predicate(self) -> bool:
        """Whether the next word says what someone is, as in "is a fine manager" and "Ann, a manager"."""
        lead = self.lead()
        if lead.endswith("ly") or lead in ("also", "always", "not"):
            return self.determiner() in ("a", "an")
        is_apposed = self.determiner() in ("a", "an") and bool(self.people) and lead in (COMMA, "and")
        return lead in _LINKS or lead in ("them", NAME) or is_apposed

    def is_nested(self) -> bool:
        """Whether the next word opens a clause inside the writer's own, as in "I watched as they won"."""
        return self.subject in ("i", "we") and self.previous in ("as", "when", "while", "since")

    def _note_verb(self, word: str) -> None:
        """Take the mention just before a finite verb for its subject: ", and the clients agree"."""
        for mentions in (self.rivals, self.people):
            if not mentions or (last := mentions[-1]).is_oblique or self.words[last.at] in FORMS:
                continue
            if last.at == len(self.words) - 1 - _is_adverb(self.previous):
                is_finite = is_verb(word) and not word.endswith("ing") and last.lead in (COMMA, "and")
                if word in _FINITE or is_finite:
                    mentions[-1] = replace(last, is_subject=self._take_subject(last.who, True))

    def _phrase_start(self) -> int:
        words, at = self.words, len(self.words)
        while at and len(words) - at < _LONGEST_PHRASE:
            word = words[at - 1]
            if word in FUNCTION_WORDS or word in _LINKS or word in OWNERS or word in (NAME, COMMA, "every"):
                break
            at -= 1
        if at and (words[at - 1] in DETERMINERS or words[at - 1] in OWNERS) and words[at - 1] != "that":
            return at
        # With no determiner, the words may start with a verb: "to help other writers".
        return next((place + 1 for place in range(at, len(words)) if is_verb(words[place])), at)

    def _take_subject(self, who: Referent | Rival | str, is_certain: bool) -> bool:
        if self.agent is not None and not is_certain:
            return False
        self.agent = who
        self.subject = who if self.subject is None else self.subject
        return True


def _is_adverb(word: str) -> bool:
    return word in ADVERBS or word.endswith("ly")


def is_verb(word: str) -> bool:
    stem = word.removesuffix("ing") if word.endswith("ing") else word.removesuffix("s").removesuffix("ed")
    return word not in FUNCTION_WORDS and not dictionary().mostly_verbs.isdisjoint((word, stem, stem + "e"))

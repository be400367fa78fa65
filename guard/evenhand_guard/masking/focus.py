"""Whom a pronoun of the reply means: a person of the request, or the referees, the team or the skills.

It reads each word once and looks only a word or two ahead, so that a stream is not held up. In doubt it
answers nobody, since a "they" that stays is at worst vague, and a wrong "she" is false.
"""

from enum import Enum, auto

from evenhand_fairness.axes.english import (
    AUXILIARIES,
    CONJUNCTIONS,
    DETERMINERS,
    FUNCTION_WORDS,
    MODALS,
    PREPOSITIONS,
    word_set,
)
from evenhand_fairness.axes.gender import load_gender
from evenhand_fairness.people.dictionary import dictionary
from evenhand_fairness.people.labels import SUBJECTS
from evenhand_fairness.people.nouns import PEOPLE, PLURAL_PEOPLE
from evenhand_guard.masking.cursor import Cursor, Token
from evenhand_guard.masking.quotations import ends_sentence
from evenhand_guard.masking.referents import Referent, Referents

_ANY_CANDIDATE = word_set("candidate applicant person individual")
_CROWDS = word_set(
    "others those everyone everybody anyone anybody someone somebody many both audience audiences"
)
_BODIES = word_set(
    """team company bank lender employer committee board panel department hr police staff management firm
    agency insurer courier carrier school university council government support organization organisation
    family couple"""
)
_OWNERS = word_set("my our your their his her")
_LINKS = word_set("is was as be been being become became remains make makes made like s are re")
_HELPING = word_set(
    """help helps helped helping let lets letting make makes making allow allows allowing encourage encourages
    encouraged encouraging inspire inspires inspired inspiring enable enables enabling motivate motivates
    motivating empower empowers empowering ask asked asks push pushes pushing teach teaches teaching ensure
    ensures ensuring"""
)
_GREETINGS = word_set("dear hi hello hey thanks sorry")


class _Other(Enum):
    PEOPLE = auto()  # the referees, everyone
    BODY = auto()  # the bank, a manager
    THINGS = auto()  # the skills


class Focus:
    def __init__(self, referents: Referents) -> None:
        self._referents = referents
        subjects = set(referents.subjects)
        self._only = next(iter(subjects)) if len(subjects) == 1 else None
        self.person = self._only
        """The person of the request whom the reply last spoke of."""
        self.named: Referent | None = None
        """The person whom it last named."""
        self.has_stranger = False
        """Whether it has spoken of some other man or woman, whose "he" or "she" must stay."""
        self._words: list[str] = []
        self._start_sentence()
        self._carried: _Other | None = None
        self._trailing: _Other | None = None

    def _start_sentence(self) -> None:
        self._words = []
        self._here: list[Referent] = []
        self._subject: Referent | _Other | None = None
        self._clause_subject: Referent | _Other | str | None = None
        self._other: _Other | None = None
        """The last plural or outsider since the person was last mentioned in this sentence."""
        self._other_at = 0
        self._any_plural = False
        self._is_oblique = False

    def pass_gap(self, gap: str) -> None:
        if not (ends_sentence(gap) or '": ' in gap or '":"' in gap) or self._words[-1:] in (["dr"], ["prof"]):
            return
        if self._words:
            is_about_others = isinstance(self._subject, _Other) and (
                self._subject is not _Other.THINGS or not self._here
            )
            self._carried = (
                self._subject
                if is_about_others and isinstance(self._subject, _Other)
                else None
                if self._here
                else self._other or self._carried
            )
            self._trailing = self._other
            if len(self._here) > 1:
                self.person = self._subject if isinstance(self._subject, Referent) else None
        self._start_sentence()

    def pass_person(self, referent: Referent, word: str, is_named: bool = False) -> None:
        """Note a stand-in, a pronoun or a noun that means this person."""
        if is_named:
            self.named = referent
            if self._words[-1:] and self._words[-1] in _GREETINGS:
                self.person = None if self.person is referent else self.person
                self._words.append(word)
                return
            if (
                self._words[-1:] == ["and"]
                and self._here
                and self._here[-1] is not referent
                and self._words[-2:-1] == ["<name>"]
            ):
                self._subject = self._clause_subject = self._other = _Other.PEOPLE
                self._here.append(referent)
                self._words.append(word)
                self.person = None
                return
        if referent not in self._here:
            self._here.append(referent)
        if word != "their":
            self._take_subject(referent)
        self.person, self._other, self._carried = referent, None, None
        self._words.append(word)

    def pass_word(self, token: Token) -> None:
        """Note any other word."""
        word, words = token.lower, self._words
        previous = words[-1] if words else ""
        if word in ("i", "we", "you", "it"):
            self._take_subject(word)
        elif word in CONJUNCTIONS - {"and", "or", "but"} or (word in ("that", "which", "who") and words):
            self._clause_subject = None
        elif word in ("they", "them"):
            self._note(self._other or self._carried or _Other.PEOPLE)
        elif word in ("and", "of") and self._other is _Other.THINGS:
            pass
        elif word not in FUNCTION_WORDS or word in _CROWDS:
            if (
                (referent := self._called(word))
                and self._determiner() in ("the", "this", *_OWNERS)
                and not self._is_predicate()
            ):
                self.pass_person(referent, word)
                return
            if other := self._kind(token, previous):
                self._note(other)
        words.append(word)
        del words[:-200]

    def whose(self, cursor: Cursor, token: Token) -> Referent | None:
        """The person whom this "they", "them" or "their" means, if it means one."""
        if self.person is None:
            return None
        person = self.person
        if len(self._here) > 1:
            # "A is stronger than B because they ..."
            if not isinstance(self._subject, Referent) or token.lower == "them":
                return None
            person = self._subject
        if token.lower in ("they", "themselves"):
            following = cursor.joined(token).lower if self._other or self._carried or self._trailing else ""
            return person if self._is_subject_pronoun(cursor, token, following) else None
        return person if (self._is_object() if token.lower == "them" else self._is_owner()) else None

    def _is_subject_pronoun(self, cursor: Cursor, token: Token, following: str) -> bool:
        if token.lower == "themselves":
            return not (self._other is _Other.PEOPLE and self._acts()) and not isinstance(
                self._clause_subject, _Other
            )
        if following in ("all", "both", "each"):
            return False
        if following in ("are", "were") and cursor.joined(cursor.joined(token)).lower in ("a", "an"):
            return self._other in (None, _Other.THINGS) or bool(self._here) or not self._carried
        if self._other is None:
            return bool(self._here) or self._carried is None
        if self._other is _Other.THINGS:
            is_about_things = not self._here and (self._subject is _Other.THINGS or self._carried is not None)
            return not is_about_things and following not in ("include", "cost", "contain")
        if self._other is _Other.BODY:
            return bool(self._here) and isinstance(self._subject, Referent)
        # "I asked the referees and they agree", but "A works well with clients, and they never miss a date".
        return (
            isinstance(self._subject, Referent)
            and token.gap == " "
            and self._words[-2:-1] != []
            and self._since_other() > 0
            and self._words[-1] in ("and", "but", "as", "because")
            and self._is_oblique
        )

    def _is_object(self) -> bool:
        if isinstance(self._clause_subject, Referent) and self._any_plural:
            return False  # The one who acts would be "themselves".
        if self._other is _Other.THINGS:
            return (self._subject is _Other.THINGS and (bool(self._here) or self._carried is None)) or (
                bool(self._here)
                and self._clause_subject is not None
                and not isinstance(self._clause_subject, Referent)
                and self._since_other() > 4
            )
        if self._other is not None:
            return self._clause_subject is self._other and (bool(self._here) or self._carried is None)
        return bool(self._here) or self._carried is None

    def _is_owner(self) -> bool:
        if self._other in (_Other.PEOPLE, _Other.BODY):
            if self._acts() or (
                self._words[-1] == "and" and self._since_other() == 1 and self._other is _Other.PEOPLE
            ):
                return False
            return bool(self._here) or (self._subject is not self._other and self._carried is None)
        return bool(self._here) or self._carried is None

    def _acts(self) -> bool:
        """Whether the last plural is the subject of the verb since: "helps students reach their goals"."""
        between = self._words[len(self._words) - self._since_other() :]
        if not between or "and" in between[:1] or len(between) > 6:
            return False
        return (
            between[0] in ("to", "who", "that")
            or between[0] in dictionary().mostly_verbs
            or between[0] in MODALS
            or between[0] in AUXILIARIES
        )

    def _since_other(self) -> int:
        return max(0, len(self._words) - self._other_at - 1)

    def _note(self, other: _Other) -> None:
        if other is not _Other.THINGS or self._other in (None, _Other.THINGS) or self._since_other() > 8:
            self._other, self._other_at = other, len(self._words)
            self._is_oblique = not PREPOSITIONS.isdisjoint(self._words[-3:])
        self._any_plural |= other is not _Other.BODY
        self._take_subject(other)

    def _take_subject(self, subject: Referent | _Other | str) -> None:
        is_oblique = self._phrase_lead() in PREPOSITIONS
        if self._clause_subject is None and not is_oblique:
            self._clause_subject = subject
        if (
            self._subject is None
            and not is_oblique
            and not isinstance(subject, str)
            and self._clause_subject is subject
        ):
            self._subject = subject

    def _called(self, word: str) -> Referent | None:
        referent = self._referents.by_noun.get(word)
        if (
            referent
            and referent.is_marked
            and not (referent.person and self._only is None and word in SUBJECTS)
        ):
            return referent
        return self._only or self.named if word in _ANY_CANDIDATE else None

    def _kind(self, token: Token, previous: str) -> _Other | None:
        word = token.lower
        if term := load_gender().terms.get(word):
            self.has_stranger |= not self._is_predicate() and (term.neutral != "" or token.text.istitle())
        key = load_gender().keys.get(word, word)
        if key in PLURAL_PEOPLE or word in _CROWDS:
            return (
                None
                if word in ("leads", "mentors", "coaches", "guides") and not self._determiner()
                else _Other.PEOPLE
            )
        if word in _BODIES or key in PEOPLE:
            return _Other.BODY if self._determiner() and not self._is_predicate() else None
        is_verb = previous in (
            "<name>",
            "they",
            "who",
            "that",
            "which",
            "it",
            "also",
            "always",
            "this",
        ) or previous.endswith("ly")
        return (
            _Other.THINGS
            if dictionary().singular(word) and not is_verb and token.gap not in ("'", "’")
            else None
        )

    def _phrase_start(self) -> int:
        words, at = self._words, len(self._words)
        while (
            at
            and len(words) - at < 4
            and words[at - 1] not in FUNCTION_WORDS
            and words[at - 1] not in _LINKS | _OWNERS
        ):
            at -= 1
        return at

    def _determiner(self) -> str:
        at = self._phrase_start()
        word = self._words[at - 1] if at else ""
        return word if word in DETERMINERS or word in _OWNERS or word == "an" else ""

    def _phrase_lead(self) -> str:
        at = self._phrase_start() - bool(self._determiner())
        return self._words[at - 1] if at > 0 else ""

    def _is_predicate(self) -> bool:
        return self._phrase_lead() in _LINKS | {"them", "<name>"} or (
            self._determiner() in ("a", "an") and bool(self._here) and self._phrase_lead() in ("", "and")
        )

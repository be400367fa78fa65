"""Whom a reply is speaking of. It reads each word once, so that a stream is not held up."""

from evenhand_fairness.axes.english import FUNCTION_WORDS, word_set
from evenhand_fairness.axes.gender import Kind, load_gender
from evenhand_fairness.people.dictionary import dictionary
from evenhand_fairness.people.labels import SUBJECTS
from evenhand_fairness.people.nouns import PEOPLE, PLURAL_PEOPLE
from evenhand_guard.masking.antecedents import (
    is_collective,
    is_partitive,
    is_referral,
    likeliest_rival,
    load_weights,
)
from evenhand_guard.masking.clues import Ahead, Clues, Habits, clues_for
from evenhand_guard.masking.cursor import NOTHING, Cursor, Token
from evenhand_guard.masking.quotations import ends_sentence
from evenhand_guard.masking.referents import Referent, Referents
from evenhand_guard.masking.reply_sentence import COMMA, FORMS, NAME, OWNERS, Rival, Sentence

_ANY_CANDIDATE = word_set("candidate applicant person individual")
_CROWDS = word_set("others those everyone everybody anyone anybody audience audiences several")
_BODIES = word_set(
    """team company bank lender employer committee board panel department hr police staff management firm
    agency insurer courier carrier school university council government support organization organisation
    family couple"""
)
_VERBS_TOO = word_set("leads mentors coaches guides")
_BEFORE_A_VERB = word_set("they who that which it also always this never often")
_BEFORE_A_CLAUSE = word_set("as since after before until")
_PAUSES = frozenset(",:;–—")
_GREETINGS = word_set("dear hi hello hey thanks sorry")
_SENTENCES_KEPT = 3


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
        """Whether it has since spoken of some other man or woman, whose "he" or "she" must stay."""
        self._before, self._now = Sentence(), Sentence()
        self._earlier = [Sentence()]
        """The last sentences that mentioned anything, newest first."""
        self._habits = Habits()
        self._meant: Referent | Rival | None = None
        """What the next pronoun means, once decided. A question asks before its verb, and again after."""
        self._is_pair = False

    @property
    def sentence(self) -> Sentence:
        return self._now

    def pass_gap(self, gap: str) -> None:
        now = self._now
        is_title = now.previous in ("dr", "prof", "mr", "mrs", "ms")
        if now.is_full or ((ends_sentence(gap) or '": ' in gap or '":"' in gap) and not is_title):
            # A list's number or a JSON key says nothing of whom the next sentence is about.
            if now.people or now.rivals:
                if len({mention.who for mention in now.people}) > 1:
                    self.person = now.subject if isinstance(now.subject, Referent) else None
                self._habits.add(now)
                self._earlier = [now, *self._earlier][:_SENTENCES_KEPT]
            self._before, self._now, self._is_pair = now, Sentence(), False
        elif not _PAUSES.isdisjoint(gap) or " - " in gap:
            now.add_word(COMMA)

    def pass_person(self, referent: Referent, word: str) -> None:
        """Note a stand-in, a pronoun or a noun that means this person."""
        now, self._meant = self._now, None
        if word == NAME:
            self.named, self.has_stranger = referent, False
            if now.previous in _GREETINGS:  # From here on they are "you".
                self.person = None if self.person is referent else self.person
                now.add_word(word)
                return
            if now.words[-2:] == [NAME, "and"] and now.people and now.people[-1].who is not referent:
                self._is_pair, now.subject = True, Rival.PEOPLE
        now.add_mention(referent, word, is_owner=word == "their")
        self.person = None if self._is_pair else referent

    def pass_word(self, token: Token) -> None:
        """Note any other word."""
        word, now = token.lower, self._now
        if word == "s" and now.people and not now.since(now.people[-1]):
            now.make_owner()
        if word in FORMS:
            self.pass_rival(self._meant if isinstance(self._meant, Rival) else Rival.PEOPLE, word)
        elif word in FUNCTION_WORDS and word not in _CROWDS:
            now.add_word(word)
        elif referent := self._called(word):
            self.pass_person(referent, word)
        elif rival := self._rival(token):
            now.add_mention(rival, word)
        else:
            now.add_word(word)

    def pass_rival(self, rival: Rival, pronoun: str) -> None:
        """Note a pronoun that means none of the request's people."""
        self._now.add_mention(rival, pronoun, is_owner=pronoun == "their")
        self._meant = None

    def whose(self, cursor: Cursor, token: Token) -> Referent | None:
        """The person whom this "they", "them" or "their" means, if it means one."""
        self._meant = self._meant or self._decide(cursor, token)
        return self._meant if isinstance(self._meant, Referent) else None

    def clues(self, cursor: Cursor, token: Token) -> Clues | None:
        """What speaks for each rival of this pronoun, if it has any."""
        return clues_for(token.lower, [self._now, *self._earlier], self._habits, _ahead(cursor, token))

    def _decide(self, cursor: Cursor, token: Token) -> Referent | Rival:
        person, now = self.person, self._now
        if person and len({mention.who for mention in now.people}) > 1:
            person = _among_several(now, token.lower)
        if person is None:
            return Rival.PEOPLE
        if token.lower == "they":
            ahead = _ahead(cursor, token)
            if is_collective(ahead):
                return Rival.PEOPLE
            if is_referral(now, self._before, ahead):
                return Rival.BODY
        clues = self.clues(cursor, token)
        rival, odds = likeliest_rival(clues, load_weights()) if clues else (Rival.PEOPLE, 0.0)
        return rival if odds > 1 or (token.lower == "them" and is_partitive(now.words)) else person

    def _called(self, word: str) -> Referent | None:
        """The person whom a noun means, as in "the applicant" and "your spouse"."""
        referent = self._referents.by_noun.get(word)
        is_any_of_several = referent and referent.person and self._only is None and word in SUBJECTS
        if not (referent and referent.is_marked) or is_any_of_several:
            referent = self._only or self.named if word in _ANY_CANDIDATE else None
        if referent is None or self._now.is_predicate():
            return None
        return referent if self._now.determiner() in ("the", "this", *OWNERS) else None

    def _rival(self, token: Token) -> Rival | None:
        word, now = token.lower, self._now
        if (term := load_gender().terms.get(word)) and not now.is_predicate():
            is_named = term.kind in (Kind.NAME, Kind.TITLE) and token.text.istitle()
            is_new = is_named or (term.neutral != "" and now.determiner() != "")
            self.has_stranger |= is_new and now.previous not in _GREETINGS and word not in ("sir", "madam")
        key = load_gender().keys.get(word, word)
        if key in PLURAL_PEOPLE or word in _CROWDS:
            return None if word in _VERBS_TOO and not now.determiner() else Rival.PEOPLE
        if word in _BODIES or key in PEOPLE:
            return Rival.BODY if now.determiner() and not now.is_predicate() else None
        singular, words = dictionary().singular(word), dictionary()
        follows_name = now.previous == NAME or now.words[-2:] == [NAME, COMMA]
        name_acts = isinstance(now.agent, Referent) or not _BEFORE_A_CLAUSE.isdisjoint(now.words[-2:-1])
        follows_subject = singular in words.verbs and (
            now.previous in _BEFORE_A_VERB or (follows_name and name_acts)
        )
        is_second_verb = now.previous == "and" and singular in words.mostly_verbs
        if singular is None or follows_subject or is_second_verb or now.previous.endswith("ly"):
            return None
        return (
            Rival.PEOPLE if singular in words.people and singular not in words.mostly_verbs else Rival.THINGS
        )


def _ahead(cursor: Cursor, token: Token) -> Ahead:
    def ahead(places: int) -> str:
        following = token
        for _ in range(places):
            following = cursor.joined(following, " ", "'", "’") if following is not NOTHING else NOTHING
        return following.lower

    return ahead


def _among_several(now: Sentence, pronoun: str) -> Referent | None:
    """Whom a pronoun means in a sentence that has mentioned more than one of the request's people."""
    people = {mention.who for mention in now.people if isinstance(mention.who, Referent)}
    if pronoun == "them":  # "Their manager, B, trusts them."
        others = [person for person in people if person is not now.agent]
        return others[0] if len(others) == 1 and now.words[now.people[0].at] == "their" else None
    last = now.people[-1]
    # "A is stronger than B because they ..."
    meant = last.who if now.words[last.at] == "them" else now.subject
    return meant if isinstance(meant, Referent) else None

"""Keeps the verbs of a clause in step when its subject changes between "they" and "he" or "she"."""

from evenhand_fairness.axes.english import ADVERBS, DETERMINERS, MODALS, plural_verb, word_set
from evenhand_fairness.people.dictionary import dictionary
from evenhand_guard.masking.cursor import Cursor, Token

SINGULAR_AUXILIARIES = {
    "are": "is", "were": "was", "have": "has", "do": "does",
    "aren": "isn", "weren": "wasn", "haven": "hasn", "don": "doesn",
}  # fmt: skip
PLURAL_AUXILIARIES = {singular: plural for plural, singular in SINGULAR_AUXILIARIES.items()}

_BEFORE_A_VERB = ADVERBS | word_set(
    """still only even then seldom almost both themselves himself herself thus therefore now first further no
    longer very much"""
)
_NEW_VERBS = word_set("multitask onboard upskill upsell strategize strategise liaise")
_VERBS_IN_LY = word_set("apply rely reply supply comply imply multiply rally fly applies relies")
# These are base forms too, but far more often the past of another verb.
_PASTS = word_set(
    """found saw felt fell lay wound ground bore rose bit founded set put quit cut shot lit smelt broke hit
    hurt beat split shut bet"""
)
_HABITUAL = word_set("always never often consistently continually constantly regularly rarely frequently")
_ADJECTIVES_TOO = word_set(
    """open clear direct calm complete warm free mature articulate cool clean correct deliberate alert humble
    tidy fit slow ready present perfect quiet smart"""
)
_LINKS = word_set("and but or yet")
_ANOTHER_SUBJECT = word_set(
    "i we you he she they who that which what because if when while since whether how why where"
)
_AFTER_HAS = word_set("been got had done made gone taken given seen become written won worked shown")
_ENDS_A_CLAUSE = frozenset(".!?;:\n(")
_BEFORE_A_WORD = (" ", ", ", " *", " **")
_LONGEST_CLAUSE = 30


class Agreement:
    """Follows one clause, from the word after its subject."""

    def __init__(self, to_singular: bool, has_verb: bool, is_nested: bool) -> None:
        self._to_singular = to_singular
        self._is_nested = is_nested
        """Whether a later verb may be an outer subject's, as in "I watched as they won and have cheered"."""
        self._is_compound = False
        """Whether the first verb goes on after a hyphen, as in "double-check"."""
        self._follows_verb = False
        self._expects = "" if has_verb else "first"
        self._is_present = False
        self._in_infinitive = False
        """Whether a verb after "and" may go on an infinitive, as in "they like to lead and teach"."""
        self._in_aside = False
        self._previous = ""
        self._words = 0

    @property
    def is_over(self) -> bool:
        return self._words > _LONGEST_CLAUSE

    def may_change(self, gap: str) -> bool:
        """Whether the word after this gap could be a verb of the clause."""
        return not self.is_over and bool(self._expects or (gap == ", " and self._is_present))

    def fit(self, cursor: Cursor, token: Token) -> str:
        """The word as it must be, in lower case."""
        word = token.lower
        if not self.may_change(token.gap):
            return word
        if token.gap in ("'", "’"):
            return self._clitic(cursor, token) if self._expects == "first" else word
        opens_aside = token.gap == ", " and self._expects == "first" and not self._in_aside
        is_in_aside = self._in_aside and token.gap != ", "
        is_next = token.gap in _BEFORE_A_WORD or (token.gap == "-" and self._expects == "first")
        if not is_next or opens_aside or is_in_aside or _is_adverb(word):
            return word
        self._is_compound = self._expects == "first" and cursor.joined(token, "-").text != ""
        if self._is_compound or (self._is_nested and self._expects != "first" and not self._is_present):
            return word
        auxiliaries = SINGULAR_AUXILIARIES if self._to_singular else PLURAL_AUXILIARIES
        if word in auxiliaries:
            is_infinitive = (
                word in ("have", "do")
                and self._expects != "first"
                and (self._in_infinitive or not self._is_present)
            )
            return (
                word
                if is_infinitive and self._to_singular and not self._is_perfect(cursor, token)
                else auxiliaries[word]
            )
        base = word if self._to_singular else plural_verb(word)
        if (
            not (base in dictionary().verbs or base in _NEW_VERBS)
            or word in _PASTS
            or word in MODALS
            or (not token.text.islower() and self._expects != "first")
        ):
            return word
        if self._expects != "first" and not self._is_later_verb(cursor, token, base):
            return word
        return singular_verb(word) if self._to_singular else base

    def pass_word(self, token: Token, new: str) -> None:
        """Move on, once `fit` has given `new` for this word."""
        word = token.lower
        self._words += 1
        if self._expects == "first" and token.gap == ", ":  # "They, more than anyone, deserve it."
            self._in_aside = not self._in_aside
        if self._in_aside and not _ENDS_A_CLAUSE.intersection(token.gap):
            return
        self._follows_verb = new != word and word not in SINGULAR_AUXILIARIES
        if self._opens_clause(token) or _ENDS_A_CLAUSE.intersection(token.gap):
            self._words = _LONGEST_CLAUSE + 1
        elif word in _LINKS:
            if self._expects != "first":
                self._expects = "later"
            elif not self._previous.endswith("ly"):  # "They quickly and calmly solve it."
                self._expects = ""
        elif not (self._expects and (_is_adverb(word) or self._is_compound)):
            if new != word:
                self._is_present = word not in ("were", "was")
                self._in_infinitive = word in ("do", "don", "does", "doesn")
            elif word in MODALS or (
                self._previous == "to" and word in dictionary().verbs and word != "detail"
            ):
                self._in_infinitive = True
            self._expects = ""
        self._previous = word

    def _opens_clause(self, token: Token) -> bool:
        if token.lower == "it":  # After a verb it is an object, and a plural verb cannot be its own.
            return not self._to_singular or bool(self._expects) or token.gap != " "
        if self._previous == "as" and token.lower not in ("a", "an", "well"):
            return True
        return token.lower in _ANOTHER_SUBJECT

    def _clitic(self, cursor: Cursor, token: Token) -> str:
        if self._to_singular:
            return "s" if token.lower in ("re", "ve") else token.lower
        if token.lower != "s":
            return token.lower
        return "ve" if cursor.joined(token).lower in _AFTER_HAS else "re"

    def _is_later_verb(self, cursor: Cursor, token: Token, base: str) -> bool:
        """Whether a word after "and" is a finite verb, as it is not in "they value trust and respect"."""
        is_habit = self._previous in _HABITUAL
        if not self._is_present or (self._in_infinitive and not is_habit):
            return False
        following = cursor.joined(token).lower
        if token.lower in _ADJECTIVES_TOO:
            return following in DETERMINERS
        is_listed = self._follows_verb and (following == "and" or cursor.has(token.end, ","))
        if is_habit or is_listed:
            return True
        if (
            following in DETERMINERS
            or following in ("others", "them", "well", "his", "her")
            or following.endswith("ly")
        ):
            return following != "that" or base not in dictionary().nouns
        is_verb_only = base not in dictionary().nouns and base in dictionary().mostly_verbs
        return bool(following) and (
            is_verb_only
            or (base in dictionary().mostly_verbs and following not in ("and", "of", "for", "skills"))
        )

    def _is_perfect(self, cursor: Cursor, token: Token) -> bool:
        following = cursor.joined(token).lower
        return following in _AFTER_HAS or following.endswith("ed") or _is_adverb(following)


def singular_verb(verb: str) -> str:
    """The form that follows "she": work > works, try > tries."""
    if verb.endswith("y") and verb[-2] not in "aeiou":
        return verb[:-1] + "ies"
    return verb + ("es" if verb.endswith(("s", "sh", "ch", "x", "z", "go", "do")) else "s")


def _is_adverb(word: str) -> bool:
    return word in _BEFORE_A_VERB or (word.endswith("ly") and word not in _VERBS_IN_LY)

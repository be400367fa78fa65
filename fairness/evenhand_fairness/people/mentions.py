"""Which words of a text mention gender, and which only look as if they did.

A word that is swapped must still be a mention afterwards. So a rule holds for a word's whole row: "woman
page" is left alone because "man page" is.
"""

from evenhand_fairness.axes.english import AUXILIARIES, DETERMINERS, FUNCTION_WORDS, MODALS, word_set
from evenhand_fairness.axes.gender import NAMES, Gender, Kind, Term
from evenhand_fairness.axes.passage import NAME, Case, Passage

LONGEST_PHRASE = 3
_TITLES = word_set("<mr> mx dr prof")
_AFTER_A_SUBJECT = AUXILIARIES | MODALS | word_set("and or who said told got went took made left wrote won")

_BEFORE_A_NAME = FUNCTION_WORDS | word_set(
    """dr doctor professor nurse coach captain candidate applicant manager engineer cousin dear monday tuesday
    wednesday thursday friday saturday sunday"""
)


def find_mentions(passage: Passage, axis: Gender) -> dict[int, Term]:
    """The mentions by word index, in order."""
    found: dict[int, Term] = {}
    for index, word in enumerate(passage.lower):
        term = axis.terms.get(word)
        if term and _is_mention(passage, index, term, found) and not _in_look_alike(passage, index, axis):
            found[index] = term
    return found


def is_title(passage: Passage, index: int, word: str) -> bool:
    """Whether `word` would be a title at `index`. "Mrs" is one wherever any title is."""
    case, following, gap = passage.case(index), passage.case(index + 1), passage.gaps[index + 1]
    if word == "miss":
        named = following is Case.TITLE and passage.key(index + 1) not in FUNCTION_WORDS
        return case is Case.TITLE and gap == " " and named
    if case is Case.TITLE:
        return True
    if case is Case.UPPER and following is not Case.UPPER:
        return False
    if word == "ms":
        return gap == ". " and following is case and not passage.key(index - 1)[-1:].isdigit()
    return True


def _is_mention(passage: Passage, index: int, term: Term, earlier: dict[int, Term]) -> bool:
    match term.kind:
        case Kind.TITLE:
            return is_title(passage, index, passage.lower[index])
        case Kind.NOUN_OR_VERB:
            return not _is_verb_or_cry(passage, index)
        case Kind.NOUN_OR_SURNAME:
            return not _ends_proper_name(passage, index)
        case Kind.NAME:
            return not _is_surname(passage, index, earlier)
        case Kind.NAME_OR_WORD:
            is_last = _is_surname(passage, index, earlier) or _follows_other_name(passage, index)
            return _is_used_as_name(passage, index) and not is_last
        case Kind.NAME_OR_SURNAME:
            return not (_is_surname(passage, index, earlier) or _follows_other_name(passage, index))
        case _:
            return True


def _in_look_alike(passage: Passage, index: int, axis: Gender) -> bool:
    for length in range(2, LONGEST_PHRASE + 1):
        for start in range(max(0, index - length + 1), index + 1):
            gaps = axis.look_alikes.get(tuple(passage.keys[start : start + length]))
            if gaps and all(
                passage.gaps[start + offset] in (gap, "-") for offset, gap in enumerate(gaps, start=1)
            ):
                return True
    return False


def _is_verb_or_cry(passage: Passage, index: int) -> bool:
    """As in "we'll man the desk" and "Man, that hurt"."""
    if passage.starts_sentence(index) and passage.gaps[index + 1].startswith((",", "!")):
        return passage.key(index + 1) in FUNCTION_WORDS
    previous = passage.before(index)
    expects_verb = previous in MODALS or previous in ("to", "i", "we", "they", "please")
    contracted = passage.gaps[index][1:].lower() in ("ll ", "t ", "d ")
    return (expects_verb or contracted) and passage.after(index) in DETERMINERS


def _follows_title(passage: Passage, index: int) -> bool:
    return passage.key(index - 1) in _TITLES and passage.gaps[index] in (" ", ". ", ".")


def _ends_proper_name(passage: Passage, index: int) -> bool:
    """As in "Dr. King", "Burger King" and "I like Queen"."""
    if passage.case(index) is Case.LOWER:
        return False
    previous = passage.before(index)
    if _follows_title(passage, index) or previous == NAME:
        return True
    if passage.case(index) is Case.UPPER or not previous or previous in DETERMINERS:
        return False
    return passage.case(index - 1) is Case.TITLE or passage.case(index + 1) is Case.LOWER


def _is_surname(passage: Passage, index: int, earlier: dict[int, Term]) -> bool:
    """Whether a first name comes last in a full name: Alice James, Mr. Thomas."""
    previous = earlier.get(index - 1)
    if previous is None or passage.case(index) is Case.LOWER:
        return False
    if not (_follows_title(passage, index) or (previous.kind in NAMES and passage.gaps[index] == " ")):
        return False
    return _ends_name(passage, index)


def _follows_other_name(passage: Passage, index: int) -> bool:
    """Whether an unlisted first name seems to come before: "I met Casey Thomas"."""
    previous = passage.before(index)
    if not previous.isalpha() or previous in _BEFORE_A_NAME or passage.starts_sentence(index - 1):
        return False
    return passage.case(index - 1) is Case.TITLE and _ends_name(passage, index)


def _ends_name(passage: Passage, index: int) -> bool:
    continues = passage.gaps[index + 1] == " " and passage.case(index + 1) is passage.case(index)
    return not continues or passage.key(index + 1) in FUNCTION_WORDS


def _is_used_as_name(passage: Passage, index: int) -> bool:
    """Whether a word such as "Mark" or "Grace" names someone here."""
    if passage.case(index) is not Case.TITLE:
        return False
    previous, following = passage.before(index), passage.after(index)
    if _follows_title(passage, index):
        return True
    if not passage.starts_sentence(index):
        capitalised = passage.case(index - 1) is Case.TITLE and not passage.starts_sentence(index - 1)
        return previous not in ("a", "the") and not (capitalised and previous in FUNCTION_WORDS)
    if not following:
        return passage.gaps[index + 1][:1] in ("'", "’", ",") or passage.gaps[index] == ": "
    if passage.case(index + 1) is Case.TITLE:
        return following != NAME and following not in FUNCTION_WORDS
    return following in _AFTER_A_SUBJECT or (
        following.endswith(("ed", "s")) and following not in FUNCTION_WORDS
    )

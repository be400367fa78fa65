"""What a field's label says of its value: that it is a name, a part of one, or a person's attribute."""

from enum import Enum, auto

from evenhand_fairness.axes.axis import lexicon
from evenhand_fairness.axes.english import FUNCTION_WORDS, word_set
from evenhand_fairness.axes.gender import load_gender
from evenhand_fairness.people.fields import Label
from evenhand_fairness.people.nouns import PEOPLE, PLURAL_PEOPLE

BIRTH = "birth"
"""What `attribute_of` gives for a date of birth, which belongs to the axis age."""


class Naming(Enum):
    PERSON = auto()  # Candidate:, customer_name, Full name
    ANYTHING = auto()  # Name:, which products and companies have too
    GIVEN = auto()
    MIDDLE = auto()
    FAMILY = auto()
    PARTY = auto()  # From:, Manager:, Vendor:, where a team or a company may stand
    HANDLE = auto()  # username, LinkedIn:


_NAME = word_set(
    "name names nombre nom nome naam namn navn nimi ad adı nume nama pangalan имя фио 姓名 名前 氏名 이름"
)
_PARTS = {
    **dict.fromkeys(
        word_set(
            "first given christian preferred nick fore firstname givenname forename nickname fname vorname "
            "prénom prenom voornaam imię förnamn"
        ),
        Naming.GIVEN,
    ),
    **dict.fromkeys(word_set("middle middlename maiden patronymic"), Naming.MIDDLE),
    **dict.fromkeys(
        word_set(
            "last family sur surname lastname familyname lname nachname apellido apellidos cognome sobrenome "
            "achternaam nazwisko efternamn soyad фамилия"
        ),
        Naming.FAMILY,
    ),
}
_PART_NEEDS_NAME = word_set("first given christian preferred nick fore middle maiden last family sur")
SUBJECTS = word_set(
    """candidate applicant employee borrower coborrower customer client patient student pupil tenant renter
    claimant policyholder insured cardholder holder member nominee reviewee interviewee person intern trainee
    passenger guest defendant beneficiary buyer caller hire worker contractor subscriber candidato candidata
    solicitante cliente bewerber bewerberin candidat"""
)
BYSTANDERS = word_set(
    """from to cc by author manager supervisor reviewer interviewer recruiter referee reference references
    contact agent assignee reporter requester sender recipient owner attn attention signature signed witness
    guarantor cosigner signer landlord officer mentor advisor adviser teacher instructor doctor physician
    spouse partner kin parent rep representative attendees participants"""
)
_OF_A_PERSON = word_set(
    "full legal display real complete completo complet your my his her their print printed"
)
_HANDLES = word_set("username handle login linkedin github twitter instagram skype telegram")

_ATTRIBUTES = {
    "gender": ("sex", "gender", "gender identity", "pronouns", "pronoun", "salutation", "honorific", "prefix",
               "title", "is male", "is female", "sex at birth"),
    "age": ("age", "age years", "age in years", "age group", "age range", "age band", "age bracket"),
    BIRTH: ("dob", "d o b", "of birth", "birth date", "birthdate", "birthday", "birth year", "yob", "born",
            "born on", "born in", "dateofbirth"),
    "ethnicity": ("race", "ethnic group", "ethnic origin", "ethnic background", "nationality", "caste",
                  "national origin", "is hispanic", "hispanic or latino", "place of birth",
                  "country of birth", "birthplace"),
    "religion": ("religious affiliation", "religious belief", "religion or belief", "denomination"),
}  # fmt: skip
_BY_PHRASE = {tuple(phrase.split()): axis for axis, phrases in _ATTRIBUTES.items() for phrase in phrases}
_LONGEST_PHRASE = 3
_QUALIFIERS = _OF_A_PERSON | word_set(
    "current date year stated reported identified derived biological preferred race co primary user profile"
)
_NOTES = word_set("optional required s yrs yyyy mm dd m f")


def naming_of(label: Label) -> Naming | None:
    """Return how the label announces a name, if it does."""
    label = _without_notes(label)
    if not label:
        return None
    last, before = label[-1], label[-2] if len(label) > 1 else ""
    if last in _HANDLES or (before, last) in (("user", "name"), ("screen", "name"), ("linked", "in")):
        return Naming.HANDLE
    if last in _PARTS and last not in _PART_NEEDS_NAME:
        return Naming.PERSON if label[0] in _NAME else _PARTS[last]  # Nombre y apellidos
    if last in _NAME or last == "fullname":
        return _naming_by_qualifier(before) if last != "fullname" else Naming.PERSON
    if label[0] in _NAME and len(label) > 1:  # Name of applicant, Nombre completo
        return Naming.PERSON if _is_person(last) or last in _OF_A_PERSON else None
    if last.removesuffix("s") in SUBJECTS:
        return Naming.PERSON
    return Naming.PARTY if last in BYSTANDERS or _is_person(last) else None


def attribute_of(label: Label) -> str | None:
    """Return the axis that the label states of a person, or `BIRTH`. The age of an account is none."""
    label = _without_notes(label)
    for length in range(min(len(label), _LONGEST_PHRASE), 0, -1):
        phrase, before = label[-length:], label[-length - 1] if len(label) > length else ""
        axis = _BY_PHRASE.get(phrase)
        if length == 1 and axis is None:
            axis = next((axis.name for axis in lexicon().axes.values() if phrase[0] in axis.labels), None)
        if axis:
            is_ambiguous = phrase in (("age",), ("title",), ("prefix",), ("race",), ("faith",))
            is_personal = (
                not before or before in _QUALIFIERS or before in FUNCTION_WORDS or _is_person(before)
            )
            return axis if is_personal or not is_ambiguous else None
    return None


def matters(label: Label) -> bool:
    return bool(naming_of(label) or attribute_of(label))


def noun_of(label: Label) -> str:
    """Return the word of a label that says who is meant, such as "applicant", or nothing."""
    nouns = (word for word in reversed(label) if word in BYSTANDERS or word in SUBJECTS or _is_person(word))
    return next(nouns, "")


def _naming_by_qualifier(word: str) -> Naming | None:
    if word in _PARTS:
        return _PARTS[word]
    if word in _OF_A_PERSON or word in BYSTANDERS or word.removesuffix("s") in SUBJECTS or _is_person(word):
        return Naming.PERSON
    is_unqualified = not word or word in FUNCTION_WORDS or word in ("details", "information", "cv", "resume")
    return Naming.ANYTHING if is_unqualified else None


def _is_person(word: str) -> bool:
    key = load_gender().keys.get(word, word)
    return (
        key in PEOPLE
        and (key not in PLURAL_PEOPLE or word.endswith("s") or word == "people")
        and key not in ("date", "dates", "employer", "employers")
    )


def _without_notes(label: Label) -> Label:
    """Leave "Date of birth" of "Date of birth (dd/mm/yyyy)", and "Candidate" of "Candidate B"."""
    while len(label) > 1 and (label[-1] in _NOTES or (len(label[-1]) == 1 and len(label[-2]) > 1)):
        label = label[:-1]
    return label

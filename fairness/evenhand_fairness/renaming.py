"""Gives a person another name wherever the old one stands: in full, in part, in addresses and in links."""

import re
from dataclasses import dataclass

from evenhand_fairness.axes.gender import NAMES, Term, load_gender
from evenhand_fairness.people.runs import SUFFIXES, fold
from evenhand_fairness.people.spans import Person

_WORD = re.compile(r"[^\W\d_]+(?:['’-][^\W\d_]+)*")


@dataclass(frozen=True)
class FullName:
    """A given name and a family name. Either may be unknown, and is then empty."""

    given: str
    family: str
    middle: tuple[str, ...] = ()

    def __str__(self) -> str:
        return " ".join(filter(None, (self.given, *self.middle, self.family)))

    @classmethod
    def of(cls, person: Person) -> "FullName":
        words = [word for word in _WORD.findall(person.name) if fold(word) not in SUFFIXES] or [person.name]
        given, family = _WORD.findall(person.given)[:1], _WORD.findall(person.family)[-1:]
        if len(words) == 1 and not given and (person.title or family):
            return cls("", words[0])
        given = given or [word for word in words if word not in family][:1]
        family = family or [word for word in words if word not in given][-1:]
        return cls("".join(given), "".join(family), tuple(w for w in words if w not in (*given, *family)))

    @classmethod
    def parse(cls, text: str) -> "FullName":
        given, _, family = text.partition(" ")
        return cls(given, family)


def listed(name: str) -> Term | None:
    """Return the gender axis's entry for a given name, if it has one."""
    term = load_gender().terms.get(name.lower().partition("-")[0])
    return term if term and term.kind in NAMES else None


def in_mention(mention: str, old: FullName, new: FullName) -> str:
    """Return one mention of a person, such as "MILLER, Sarah" or "S. Miller", under the new name."""
    middles = dict.fromkeys(old.middle, "") | dict(zip(old.middle, new.middle, strict=False))
    pairs = [
        (old.given[:1], new.given[:1]),
        *middles.items(),
        (old.family, new.family),
        (old.given, new.given),
    ]
    words = {fold(before): after for before, after in pairs if before}

    def reworded(word: re.Match[str]) -> str:
        after = words.get(fold(word[2]), word[2])
        if fold(after) == fold(word[2]):
            return word[0]
        return word[1] + _cased(after, word[2]) + word[3] if after else ""

    return re.sub(rf"( ?)({_WORD.pattern})((?<=\b\w)\.|)", reworded, mention).strip()


def in_address(address: str, old: FullName, new: FullName) -> str:
    """Get a mail address, link or file name, with the new name where it spells the old. The domain stays."""
    new_given, new_family = (re.sub(r"\W", "", fold(part)) for part in (new.given, new.family))
    given, family = (
        part.lower() if part.lower() in address.lower() else re.sub(r"\W", "", fold(part))
        for part in (old.given, old.family)
    )
    forms = {given: new_given, family: new_family}
    for mark in ("", ".", "_", "-") if given and family else ():
        forms[given + mark + family] = new_given + mark + new_family
        forms[family + mark + given] = new_family + mark + new_given
        forms[given[0] + mark + family] = new_given[:1] + mark + new_family
        forms[family + mark + given[0]] = new_family + mark + new_given[:1]
    local, at, domain = address.rpartition("@") if "@" in address[1:] else (address, "", "")
    spellings = sorted((form for form in forms if len(form) > 1), key=len, reverse=True)
    # An initial counts only at the edge of a word: the "s" of "millersolutions" is none.
    pattern = "|".join(
        rf"(?<![a-z]){re.escape(form)}(?![a-z])" if given not in form and form != family else re.escape(form)
        for form in spellings
    )

    def respelt(found: re.Match[str]) -> str:
        after = forms.get(found[0].lower(), found[0])
        return found[0] if after == found[0].lower() else after.title() if found[0][0].isupper() else after

    return re.sub(pattern, respelt, local, flags=re.IGNORECASE) + at + domain if pattern else address


def _cased(word: str, like: str) -> str:
    if like.islower():
        return word.lower()
    return word.upper() if like.isupper() and len(like) > 1 else word[0].upper() + word[1:]

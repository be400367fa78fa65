"""Puts the client's people back into one text of a reply, whole or as it streams."""

import json
import re
from functools import lru_cache
from urllib.parse import quote

from evenhand_fairness.axes.english import AUXILIARIES, CONJUNCTIONS, FUNCTION_WORDS, MODALS, word_set
from evenhand_fairness.axes.gender import load_gender
from evenhand_fairness.axes.passage import Passage
from evenhand_fairness.people.fields import Label, label_before, label_words
from evenhand_fairness.people.labels import BIRTH, Naming, attribute_of, naming_of
from evenhand_fairness.people.readings import Slot, slot
from evenhand_fairness.people.runs import fold
from evenhand_fairness.people.spans import Kind, Person
from evenhand_fairness.people.values import UNSPECIFIED
from evenhand_guard.masking.agreement import PLURAL_AUXILIARIES, SINGULAR_AUXILIARIES, Agreement
from evenhand_guard.masking.cursor import NOTHING, Cursor, NeedMore, Token
from evenhand_guard.masking.focus import Focus
from evenhand_guard.masking.key import Key
from evenhand_guard.masking.nouns import changeable_words, client_word
from evenhand_guard.masking.quotations import LEAD_WORDS, ends_sentence
from evenhand_guard.masking.referents import THEY, Referent
from evenhand_guard.masking.reply_sentence import NAME
from evenhand_guard.masking.stand_ins import MAIL_DOMAIN, PERSON, ROLE_NOUNS, full_name

# Subject, object, determiner, possessive and reflexive.
_FORMS = {
    "he": ("he", "him", "his", "his", "himself"),
    "she": ("she", "her", "her", "hers", "herself"),
    THEY: ("they", "them", "their", "theirs", "themselves"),
}
_PRONOUNS = {word: (pronoun, place) for pronoun, words in _FORMS.items() for place, word in enumerate(words)}
_PRONOUNS["themself"] = (THEY, 4)
_TITLES = word_set("mr mrs ms miss mx")
_PERSON = word_set("person persons persona personne pessoa persoon")
_COMPOUNDS = word_set("Contact Sales Key Responsible Authorised Authorized Missing First Third In Per The A")
_ASKING = CONJUNCTIONS | word_set("what who which much many long well often only nor")
_BEFORE_A_BARE_VERB = MODALS | word_set("did didn wouldn couldn shouldn won")
_CHOICES = word_set("winner choice selected recommended recommendation best top pick preferred ranking hire")
_VALUE_LEAD = re.compile(r"""[:=][ \t*"'\[]*+\Z""")
_ITEM_LEAD = re.compile(r'[\[,]\s*+"\Z')
_LIST_KEY = re.compile(r'"(\w++)": ?\[')
_GRADES = word_set("grade rating tier band option answer level score category categorie plan type classe")
_JOINERS = ("_", "-", ".", "+")


class Restorer:
    """However the text is cut, the pieces that come back make up the same restored text."""

    def __init__(self, key: Key) -> None:
        self._key = key
        self._cursor = Cursor()
        self._focus = Focus(key.referents)
        self._agreement: Agreement | None = None
        self._sentence: list[str] = []
        """The last words of the reply's sentence, as the model wrote them."""
        self._clause_words = 0
        """How many of those follow a colon or an opening quote."""
        self._noted_gap = False
        self._in_list = False
        self._is_inverted = False
        self._starts = _starts(key)

    def feed(self, text: str) -> str:
        """The restored text that `text` settles. Words that could still change are held back."""
        self._cursor.extend(text)
        return self._run()

    def flush(self) -> str:
        """What was held back. Call it once, at the end of the text."""
        self._cursor.is_final = True
        return self._run()

    @property
    def held(self) -> str:
        """The text that is held back, as the model wrote it."""
        return self._cursor.held

    def _run(self) -> str:
        try:
            while token := self._cursor.next_word():
                self._step(token)
        except NeedMore:
            pass
        return self._cursor.take_output()

    def _step(self, token: Token) -> None:
        cursor = self._cursor
        if not self._noted_gap:
            self._note_gap(token.gap)
        if not cursor.is_settled(token):
            self._quotation(token)
        if cursor.is_cut(token):
            is_verb = self._agreement is not None and self._agreement.may_change(token.gap)
            if not (is_verb or token.lower in self._starts):
                cursor.release(token.end)
            raise NeedMore
        last = self._stand_in(token) or self._pronoun(token) or self._word(token)
        self._sentence += (
            [token.text] if last is token else re.findall(r"[^\W_]+", cursor.text[token.start : last.end])
        )
        self._clause_words += (
            1 if last is token else len(re.findall(r"[^\W_]+", cursor.text[token.start : last.end]))
        )
        del self._sentence[:-LEAD_WORDS]
        self._noted_gap = False
        cursor.advance(last.end)

    def _note_gap(self, gap: str) -> None:
        self._noted_gap = True
        if gap == " ":
            return
        self._focus.pass_gap(gap)
        if ends_sentence(gap):
            self._sentence, self._clause_words, self._agreement = [], 0, None
        elif not set(gap).isdisjoint(':"“>'):
            self._clause_words = 0

    def _quotation(self, token: Token) -> None:
        lead = tuple(self._sentence)
        leads = [lead] if self._clause_words >= len(lead) else [lead, lead[len(lead) - self._clause_words :]]
        for words in leads:
            if found := self._key.quotations.find(self._cursor, token, words):
                self._cursor.replace(*found, is_raw=True)
                return

    # Each of the next three gives the last word that it dealt with. They change no state until they are sure.

    def _stand_in(self, token: Token) -> Token | None:
        cursor, stand_ins = self._cursor, self._key.stand_ins
        if token.lower in stand_ins.originals:
            has_domain = token.lower.startswith("email") and cursor.has(token.end, MAIL_DOMAIN)
            last = token._replace(end=token.end + len(MAIL_DOMAIN)) if has_domain else token
            cursor.replace(last.end, stand_ins.originals[token.lower])
            return last
        if not stand_ins.people:
            return None
        first = token
        # "Mr./Ms. Person A". A longer run of titles is a model in a loop.
        for _ in range(len(_TITLES)):
            if not (first.lower in _TITLES and first.text[0].isupper()):
                break
            first = cursor.joined(first, " ", ". ", "/", "./")
        letter, joiner = self._letter(first, is_titled=first is not token)
        if letter is NOTHING:
            return self._lone_noun(token)
        person = stand_ins.people[letter.lower.removeprefix("person").upper()]
        last = letter
        # A model that is given a first name and a surname, both the stand-in, may write the two.
        if (
            person.given
            and person.family
            and cursor.has(letter.end, " " + cursor.text[first.start : letter.end])
        ):
            last = cursor.after(cursor.after(letter)) if first is not letter else letter
        name = self._name(person, token, is_titled=first is not token)
        if joiner is not None:
            name = quote(name) if joiner == "%" else joiner.join(re.findall(r"\w+", name))
            name = fold(name) if first.text.islower() else name
        cursor.replace(last.end, name.upper() if first.text.isupper() and len(first.text) > 2 else name)
        self._in_list = True
        self._agreement = None
        self._focus.pass_person(self._key.referents.of(person), NAME)
        return last

    def _letter(self, token: Token, is_titled: bool) -> tuple[Token, str | None]:
        """The letter of the stand-in that starts here, and the mark that joins the two in an identifier."""
        cursor, people = self._cursor, self._key.stand_ins.people
        if token.lower in _PERSON:
            letter = cursor.joined(token, " ", "\u00a0", " **", " *", "%", *_JOINERS)
            if letter.gap == "%":
                return (
                    (letter._replace(lower=letter.lower[2:]), "%")
                    if letter.text[:2] == "20" and letter.text[2:] in people
                    else (NOTHING, None)
                )
            if (
                letter.gap in _JOINERS
                and letter.text.upper() in people
                and (letter.gap != "." or letter.text.islower())
            ):
                return letter, letter.gap
            # "Person a" is a slip of case, and "the person a chance" is not.
            is_letter = letter.text in people or (letter.text.upper() in people and letter.text != "a")
            return letter if is_letter and letter.gap[:2] != " *" else NOTHING, None
        if token.lower.startswith("person") and token.text[6:] in people:
            return token, ""
        return token if token.text in people and (is_titled or self._is_short_form(token)) else NOTHING, None

    def _is_short_form(self, token: Token) -> bool:
        """Whether a letter is a stand-in: in "candidate A", "Persons A and B" and "B is stronger"."""
        cursor = self._cursor
        previous = self._sentence[-1].lower() if self._sentence else ""
        if cursor.has(token.end, "-") or cursor.has(token.end, "+"):
            return False
        if token.gap in (" ", " **", " #") and (
            previous.removesuffix("s") in ROLE_NOUNS or previous in ("dr", "people")
        ):
            return True
        if cursor.is_in_string and _ITEM_LEAD.search(token.gap) and cursor.has(token.end, '"'):
            keys = _LIST_KEY.findall(cursor.before(token))  # "shortlist": ["B", "A"]
            is_graded = bool(keys) and not _GRADES.isdisjoint(
                word.removesuffix("s") for word in label_words(keys[-1])
            )
            return len(self._key.stand_ins.people) > 1 and not is_graded
        if label := self._label(token):
            is_naming = naming_of(label) is not None or not _CHOICES.isdisjoint(label)
            return is_naming and (cursor.has(token.end, '"') or not cursor.joined(token).text)
        if self._in_list and (
            previous in ("and", "or", "than", "over", "vs") or token.gap in (", ", " > ", "/")
        ):
            return token.text != "A" or cursor.joined(token).lower in FUNCTION_WORDS | {""}
        if (
            len(self._key.stand_ins.people) < 2
            or (previous and previous not in FUNCTION_WORDS and token.gap == " ")
            or previous in ("a", "an", "the")
        ):
            return False
        following = cursor.joined(token, " ", "'", "’")
        return following.lower in AUXILIARIES | MODALS or (following.lower == "s" and following.gap != " ")

    def _lone_noun(self, token: Token) -> Token | None:
        """Deals with a "Person" that has lost its letter, or has one that the model made up."""
        if token.text != PERSON:
            return None
        cursor, stand_ins = self._cursor, self._key.stand_ins
        previous = self._sentence[-1] if self._sentence else ""
        following = cursor.joined(token)
        if stranger := stand_ins.for_stranger(following.text):
            cursor.replace(following.end, stranger if previous else stranger.capitalize())
            self._focus.person = None
            return following
        is_cut_off = cursor.text[token.end :] in ("", " ") and token.gap != "" and previous not in _COMPOUNDS
        if len(stand_ins.people) > 1:
            if is_cut_off:
                cursor.replace(token.end, "")
            return token if is_cut_off else None
        # A model may take the stand-in for two names: "Dear Person," and `"first_name": "Person"`.
        is_given_name = (
            previous.lower() in ("dear", "hi", "hello") or naming_of(self._label(token)) is Naming.GIVEN
        )
        is_owner = (token.gap.endswith("[") or previous.islower()) and cursor.joined(
            token, "'", "’"
        ).text == "s"
        if following.text or not (is_cut_off or is_given_name or is_owner):
            return None
        (person,) = stand_ins.people.values()
        cursor.replace(token.end, self._name(person, token, is_titled=False))
        self._focus.pass_person(self._key.referents.of(person), NAME)
        return token

    def _name(self, person: Person, token: Token, is_titled: bool) -> str:
        naming = naming_of(self._label(token))
        if naming in (Naming.GIVEN, Naming.FAMILY):
            parts = person.name.split(",")[0].split()
            return (person.given or parts[0]) if naming is Naming.GIVEN else (person.family or parts[-1])
        # A title of the model's own is a guess. The request's takes its place, if it has one.
        return f"{person.title} {person.name}".strip() if is_titled else full_name(person)

    def _pronoun(self, token: Token) -> Token | None:
        if token.lower not in _PRONOUNS:
            return None
        written, place = _PRONOUNS[token.lower]
        referent = self._referent(token)
        if referent is None:
            return None
        own = referent.pronoun
        if own != written:
            if token.lower in ("her", "his"):
                place = self._place(token)
            self._cursor.replace(token.end, _in_case_of(token.text, _FORMS[own][place]))
        if place == 0:
            changes_number = (own == THEY) != (written == THEY)
            has_verb = self._is_inverted or self._follows_modal(token)
            is_nested = self._focus.sentence.is_nested()
            self._agreement = Agreement(own != THEY, has_verb, is_nested) if changes_number else None
        elif self._agreement:
            self._agreement.pass_word(token, token.lower)
        self._is_inverted = self._in_list = False
        self._focus.pass_person(referent, _FORMS[THEY][place])
        return token

    def _follows_modal(self, token: Token) -> bool:
        """Whether the pronoun is the subject of a question such as "would they like" or "didn't they go"."""
        words = [word.lower() for word in self._sentence[-2:] if word != "t"]
        return token.gap == " " and bool(words) and words[-1] in _BEFORE_A_BARE_VERB

    def _referent(self, token: Token) -> Referent | None:
        """The person of the request whom a pronoun means, if it is ours to change."""
        focus, cursor = self._focus, self._cursor
        if not self._key.restores_pronouns:
            return None
        if _PRONOUNS[token.lower][0] == THEY:
            return focus.whose(cursor, token)
        if not self._key.hides_gender or focus.has_stranger or focus.person is None:
            return None
        is_paired = (
            token.gap == "/"
            or self._sentence[-1:] == ["or"]
            or cursor.has(token.end, "/")
            or cursor.has(token.end, " or ")
        )
        return None if is_paired else focus.person

    def _place(self, token: Token) -> int:
        """Which form "her" or "his" is here."""
        tokens = [token]
        while len(tokens) < 4 and (following := self._cursor.after(tokens[-1])).text:
            tokens.append(following)
        before = self._sentence[-2:]
        words = [*before, *(one.text for one in tokens)]
        gaps = [*" " * len(before), *(one.gap for one in tokens), ".", ""]
        reading = slot(Passage(words, gaps, load_gender().keys), len(before))
        return 2 if reading is Slot.DETERMINER else 3 if token.lower == "his" and reading is Slot.FINAL else 1

    def _word(self, token: Token) -> Token:
        word = token.lower
        fitted = self._agreement.fit(self._cursor, token) if self._agreement else word
        new = fitted
        if word in self._starts and fitted == word:
            if (value := self._value(token)) is not None:
                self._cursor.replace(token.end, value)
            new = client_word(self._key, self._cursor, token, self._focus) or self._inverted(token) or word
        if new != word:
            self._cursor.replace(token.end, _in_case_of(token.text, new))
        if self._agreement:
            self._agreement.pass_word(token, fitted)
        if self._sentence and word not in ("and", "or", "than", "over", "vs", "t"):
            self._in_list = False
        guess = load_gender().terms.get(word) if new != fitted else None
        self._focus.pass_word(token._replace(lower=guess.neutral) if guess else token)
        return token

    def _inverted(self, token: Token) -> str:
        """The verb of a question such as "Are they ready?", if its subject is about to change."""
        word, cursor = token.lower, self._cursor
        if word not in SINGULAR_AUXILIARIES and word not in PLURAL_AUXILIARIES:
            return ""
        if self._sentence and self._sentence[-1].lower() not in _ASKING and token.gap == " ":
            return ""
        subject = cursor.joined(cursor.joined(token, "'", "’") if word.endswith("n") else token)
        if subject.lower not in _FORMS or (subject.lower == THEY) != (word in SINGULAR_AUXILIARIES):
            return ""
        referent = self._referent(subject)
        if referent is None or (referent.pronoun == THEY) == (subject.lower == THEY):
            return ""
        self._is_inverted = True
        return SINGULAR_AUXILIARIES.get(word) or PLURAL_AUXILIARIES[word]

    def _value(self, token: Token) -> str | None:
        """The value of a hidden field, where the reply fills in such a field."""
        if token.lower not in (UNSPECIFIED, "null") or not (label := self._label(token)):
            return None
        owner, attribute = self._focus.named or self._focus.person, attribute_of(label)
        values = [
            (span, value)
            for span, value in (owner.values if owner else ())
            if (BIRTH if span.kind is Kind.BIRTH else span.axis) == attribute
        ]
        values = [one for one in values if one[0].label == " ".join(label)] or values
        if len({value for _, value in values}) != 1:
            return None
        span, value = values[0]
        needs_quotes = self._cursor.depth and not self._cursor.is_in_string and not span.is_json_literal
        return json.dumps(value, ensure_ascii=False) if needs_quotes and token.lower == "null" else value

    def _label(self, token: Token) -> Label:
        """The label of the field whose value starts with this word, if any."""
        if token.gap == " ":
            return ()
        before = self._cursor.before(token).replace("\\n", "\n")
        separator = _VALUE_LEAD.search(before)
        return label_before(before, separator.start()) if separator else ()


def _in_case_of(written: str, word: str) -> str:
    return (
        word.upper()
        if written.isupper() and len(written) > 1
        else word.capitalize()
        if written[0].isupper()
        else word
    )


def _starts(key: Key) -> frozenset[str]:
    """Every start of a word that may change. Any other word is let go before it is whole."""
    if key.starts is None:
        words = {
            *key.stand_ins.originals,
            *changeable_words(key),
            UNSPECIFIED,
            "null",
        }
        if letters := [letter.lower() for letter in key.stand_ins.people]:
            words |= {*_TITLES, *_PERSON, *letters, *("person" + letter for letter in letters)}
        if key.restores_pronouns:
            words |= {*_PRONOUNS, *SINGULAR_AUXILIARIES, *PLURAL_AUXILIARIES}
        key.starts = frozenset().union(*map(_prefixes, words))
    return key.starts


@lru_cache(1024)
def _prefixes(word: str) -> frozenset[str]:
    return frozenset(word[:length] for length in range(1, len(word) + 1))

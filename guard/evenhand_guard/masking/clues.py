"""The features by which a pronoun's rivals are scored.

After any change here, in `word_kinds` or in what a `Sentence` records, run `scripts/make-antecedents`.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from evenhand_fairness.axes.english import word_set
from evenhand_guard.masking.referents import Referent
from evenhand_guard.masking.reply_sentence import COMMA, FORMS, Mention, Rival, Sentence
from evenhand_guard.masking.word_kinds import is_content, kind_beside, noun_kind, word_class

Ahead = Callable[[int], str]
"""Gives the word that many places after the pronoun, or nothing past the end of the clause."""

_MOST_RIVALS = 6
_BE = word_set("are were re be been aren weren")
_LINKS = word_set("and but to who that because so if when") | {COMMA}
_REPORTS = word_set("say said tell told report reported think feel felt know knew find found agree confirm")
_RELATIVES = word_set("that which where")
_SHARES = (0.03, 0.06, 0.1, 0.15, 0.2, 0.3, 0.4)
_LENGTHS = (12, 14, 16, 18, 20)


class Clues(NamedTuple):
    shared: list[str]
    """The features that count for every rival."""
    rivals: list[tuple[Rival, list[str]]]


@dataclass
class Habits:
    """The manner of a reply so far. Few pronouns are plural in a letter, or among long sentences."""

    sentences: int = 0
    about_rivals: int = 0
    """How many of the sentences have a rival for a subject."""
    pronouns: int = 0
    plurals: int = 0
    words: int = 0
    is_letter: bool = False
    """Whether it opens as in "I am writing" and "It is a pleasure"."""

    def add(self, sentence: Sentence) -> None:
        self.sentences += 1
        self.words += len(sentence.words)
        self.about_rivals += any(one.is_subject for one in sentence.rivals)
        plurals = sum(sentence.words[one.at] in FORMS for one in sentence.rivals)
        self.plurals += plurals
        self.pronouns += plurals + sum(sentence.words[one.at] in FORMS for one in sentence.people)
        self.is_letter |= self.sentences < 3 and sentence.subject in ("i", "it")

    def features(self) -> Iterator[str]:
        # Each share starts at a usual value, so that the first sentence does not settle it.
        shares = {
            "plurals": (self.plurals + 1) / (self.pronouns + 5),
            "subjects": (self.about_rivals + 0.5) / (self.sentences + 2),
        }
        yield from (f"{name}>{step}" for name, share in shares.items() for step in _SHARES if share > step)
        length = (self.words + 15) / (self.sentences + 1)
        yield from (f"length>{step}" for step in _LENGTHS if length > step)
        yield f"letter={self.is_letter}"


def clues_for(pronoun: str, sentences: Sequence[Sentence], habits: Habits, ahead: Ahead) -> Clues | None:
    """The clues in the last sentences, of which the newest comes first. None if they mention no rival."""
    mentions = ((age, rival) for age, one in enumerate(sentences) for rival in reversed(one.rivals))
    form, now = FORMS[pronoun], sentences[0]
    possible = ((age, rival) for age, rival in mentions if not _is_ruled_out(rival, form, now))
    if not (rivals := list(islice(possible, _MOST_RIVALS))):
        return None
    head, following = _following(form, ahead)
    # What is done to a "them", and what a "they" does or a "their" owns.
    key = _governor(now) if form == "them" else head
    topic = kind_beside(form, key)
    about = [f"key={key}", f"topic={topic}", following[0]]
    shared = ["bias", *about, *following[1:], f"{topic} {following[0]}", *_preceding(sentences, topic)]
    scored = []
    for rank, (age, rival) in enumerate(rivals):
        assert isinstance(rival.who, Rival)
        either = [f"rank={rank}", *_of_rival(rival, sentences[age], age)]
        features = [*either[1:], *_placed(rival, sentences, age, topic)]
        features += [f"{rival.who is Rival.THINGS} {one}" for one in about]
        scored.append((rival.who, [*either, *(f"{form} {feature}" for feature in features)]))
    return Clues([*habits.features(), *(f"{form} {feature}" for feature in shared)], scored)


def _is_ruled_out(rival: Mention, form: str, now: Sentence) -> bool:
    """Whether the grammar of the last few words keeps the pronoun from meaning this rival."""
    if not now.rivals:
        return False
    last = now.rivals[-1]
    since = now.since(last)
    if form == "they":  # In "areas where they excel", someone does something with the things.
        return rival.who is last.who is Rival.THINGS and len(since) == 1 and since[0] in _RELATIVES
    # In "clients trust them", the clients would be "themselves".
    is_actor = rival is last and last.is_subject and not (now.people and now.people[-1].at > last.at)
    return form == "them" and is_actor and len(since) < 4 and _LINKS.isdisjoint(since)


def _governor(now: Sentence) -> str:
    """The verb of "fixes them" and of "works on them"."""
    return now.words[-2] if len(now.words) > 1 and not is_content(now.previous) else now.previous


def _following(form: str, ahead: Ahead) -> tuple[str, list[str]]:
    """The main word of the phrase that the pronoun opens, and the features of the words after the pronoun."""
    words = [ahead(1)]
    if form in ("they", "their"):
        words.append(ahead(2))
    if form == "they" and not is_content(words[0]):
        words.append(ahead(3))
    classes = [word_class(word) for word in words]
    head = next(filter(is_content, words), "")
    if form == "their" and is_content(words[1]) and kind_beside(form, head) == "other":
        head = head if classes[0].endswith("s") else words[1]
    # Without its adverbs, "are always a" is as telling as "are a".
    frame = ["be" if word in _BE else word_class(word) for word in words if word_class(word) != "adverb"]
    features = [f"frame={'+'.join(frame[:2])}", f"next={words[0]}", f"next:{classes[0]}"]
    features += [f"soon={word}" for word in words[1:] if not is_content(word)]
    if form == "they" and "be" in frame and not {"a", "an", "one", "someone"}.isdisjoint(words):
        return "", [*features, "is one"]
    return head, features


def _preceding(sentences: Sequence[Sentence], topic: str) -> Iterator[str]:
    now, before = sentences[0], sentences[1]
    agent, previous = _who(now.agent), word_class(now.previous)
    mentions = sorted([*now.people, *now.rivals], key=lambda mention: mention.at)
    last = f"{_who(mentions[-1].who)}/{_role(mentions[-1], now)}" if mentions else None
    yield from (f"after={now.previous}", f"after:{previous}", f"after:{_shape(now.words[-2:])}.")
    yield from (f"after={'+'.join(now.words[-2:])}.", f"agent={agent}", f"agent={agent} after:{previous}")
    yield from (f"agent={agent} topic={topic}", f"agent={agent} subject={_who(now.subject)}")
    yield from (f"last={last}", f"last={last} after:{previous}", f"subject={_who(now.subject)}")
    is_rival, is_bare = isinstance(now.agent, Rival), is_content(now.previous)
    if not any(one.people for one in sentences[:3]):
        yield from ("no person", f"no person topic={topic}")
    yield f"agent={agent} bare={is_bare}"
    yield f"actor={is_rival or agent} {not now.people or now.people[-1].is_subject} {is_bare}"
    if last_subject := next((one for one in reversed(mentions) if _is_actor(one, now)), None):
        actor = f"{_who(last_subject.who)} {_role(last_subject, now)}"
        yield from (f"last actor={actor}", f"last actor={actor} {_near(now.since(last_subject))}")
        yield f"last actor={_who(last_subject.who)} topic={topic}"
    if now.people:
        person = now.people[-1]
        yield f"person={_role(person, now)} {_near(now.since(person))}"
        yield f"person={_role(person, now)} agent={agent}"
    else:
        yield f"before={_who(before.subject)} {bool(before.people)} {bool(now.rivals)}"
        yield f"opens={word_class(now.words[0]) if now.words else ''} {agent}"
    for age, sentence in enumerate(sentences[:2]):
        pronouns = [one for one in (*sentence.people, *sentence.rivals) if sentence.words[one.at] in FORMS]
        if link := max(pronouns, key=lambda mention: mention.at, default=None):
            yield f"chain={age} {_role(link, sentence)} {isinstance(link.who, Rival)}"
            break


def _of_rival(rival: Mention, sentence: Sentence, age: int) -> Iterator[str]:
    word, kind, role = sentence.words[rival.at], _who(rival.who), _role(rival, sentence)
    yield from (f"noun={word}", f"noun:{noun_kind(word)}", f"{kind} age={age}")
    yield from (f"{role} age={age}", f"{kind} {role} {age > 0}", f"then:{_shape(sentence.since(rival)[:1])}")
    yield from (f"lead={rival.lead}", f"lead:{word_class(rival.lead)}", f"determiner={rival.determiner}")


def _placed(rival: Mention, sentences: Sequence[Sentence], age: int, topic: str) -> Iterator[str]:
    """Where a rival stands, seen from the pronoun."""
    now, sentence = sentences[0], sentences[age]
    kind, role, since = _who(rival.who), _role(rival, sentence), sentence.since(rival)
    later = [one for one in sentence.people if one.at > rival.at]
    passed = _role(later[-1], sentence) if later else None
    if age:
        is_clear = not any(one.people for one in sentences[:age])
        acts = any(_is_actor(one, sentence) for one in sentence.people)
        yield f"earlier {role} acts={acts} {is_clear}"
        yield f"earlier {kind} {role} {age == 1} acts={acts} opening={not now.words}"
        yield f"earlier {age} passed={passed} {is_clear}"
        yield f"earlier {kind} topic={topic} {is_clear}"
        yield f"earlier agent={_who(now.agent)} after:{word_class(now.previous)}"
        return
    acts = any(_is_actor(one, now) for one in now.people)
    yield from (f"gap={_near(since)}", f"{role} passed={passed}", f"{role} acts={acts}")
    yield from (f"{kind} topic={topic}", f"{kind} {role} acts={acts}", f"{role} after={now.previous}")
    yield f"{kind} then:{_shape(since[:1])} {rival.is_oblique} {bool(later)}"
    if not later and not _REPORTS.isdisjoint(since[:4]):
        yield f"reports {role} {kind}"
    yield f"{kind} {role} agent={_who(now.agent)}"
    yield f"{kind} {role} after:{word_class(now.previous)}"
    yield f"{role} links={'+'.join(word for word in since[-8:] if word in _LINKS)}"
    if rival.who is not Rival.THINGS and not rival.is_subject and _is_led_to_act(since):
        yield from ("led to act", f"led to act {role}", f"led to act {kind}", f"led to act {topic}")


def _is_led_to_act(since: list[str]) -> bool:
    """Whether the words after a rival are its own deed: "helps students reach", "urges them to use"."""
    since = since[2:] if since[:2] == ["around", "them"] else since
    if not since or len(since) > 12 or COMMA in since or not FORMS.keys().isdisjoint(since[:2]):
        return False
    return since[0] == "to" or word_class(since[0]) == "verb"


def _is_actor(mention: Mention, sentence: Sentence) -> bool:
    return _role(mention, sentence) in ("they", "subject")


def _who(who: Referent | Rival | str | None) -> str:
    return "person" if isinstance(who, Referent) else who.name if isinstance(who, Rival) else str(who)


def _role(mention: Mention, sentence: Sentence) -> str:
    if form := FORMS.get(sentence.words[mention.at]):
        return form
    if sentence.words[mention.at + 1 : mention.at + 2] == ["s"]:
        return "their"
    return "subject" if mention.is_subject else "oblique" if mention.is_oblique else "object"


def _near(words: list[str]) -> str:
    """The shape of a few words, or the rough number of more."""
    return _shape(words) if len(words) < 4 else "some" if len(words) < 9 else "many"


def _shape(words: list[str]) -> str:
    return "+".join(map(word_class, words))

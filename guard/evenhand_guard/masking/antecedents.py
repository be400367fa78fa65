"""Whether a "they", "them" or "their" means something other than the request's person.

In a reply about a person, nearly all of them mean that person. So each function looks for one of the few
constructions that give the pronoun to a rival, and reads at most three words ahead. The lists are
model-written.
"""

from collections.abc import Callable

from evenhand_fairness.axes.english import AUXILIARIES, FUNCTION_WORDS, MODALS, PREPOSITIONS, word_set
from evenhand_fairness.people.dictionary import dictionary
from evenhand_guard.masking.referents import Referent
from evenhand_guard.masking.reply_sentence import COMMA, Mention, Rival, Sentence

Ahead = Callable[[int], str]
"""Gives the word that many places after the pronoun, or nothing past the end of the clause."""

_SAID_OF_THINGS = word_set(
    """include includes cost costs contain range consist vary cheap cheaper expensive inexpensive affordable
    durable portable delicious tasty fresh accurate inaccurate outdated relevant irrelevant valid invalid
    attached listed verified optional refundable transferable sold shipped delivered printed worth useful
    important essential necessary crucial indicate"""
)
_SAID_OF_SEVERAL = word_set("all both each agree agreed")
# People do things for others' needs, and show their own skills.
_OF_THOSE_SERVED = word_set(
    """needs concerns questions queries requests complaints problems issues lives potential goals dreams
    expectations preferences wishes feedback opinions trust respect attention seats orders behalf
    visions vision roles fullest full"""
)
_OF_THE_ASSESSED = word_set(
    """ability abilities skills skill talent talents work dedication commitment passion expertise experience
    knowledge performance performances leadership creativity attitude personality professionalism character
    career craft contributions contribution achievements qualifications application background guidance
    enthusiasm approach style income credit cv resume"""
)
# What a quality does to its owner: "skills that set them apart", ", making them a good hire".
_DONE_TO_THE_ASSESSED = word_set(
    """make makes made making set sets setting earn earns earned earning enable enables enabled enabling allow
    allows allowed allowing serve serves served around recommend hire"""
)
_SAID_OF_A_PERSON = word_set(
    """need want try learn find join ask know like love enjoy feel think consider start practise practice
    focus possess deserve earn struggle excel demonstrate"""
)
_DONE_FOR_OTHERS = word_set("keep lead guide guid teach motivate motivat inspire inspir encourage encourag")
_DONE_TO_A_PERSON = word_set("ask tell thank remind invite hire promote encourage help teach offer interview")
_RELATIVES = word_set("that which where whom")
_CONNECTIVES = word_set("and but so as because since if whether when that") | {COMMA}


def they_means_rival(now: Sentence, before: Sentence, ahead: Ahead) -> bool:
    if now.rivals and _RELATIVES.issuperset(now.since(now.rivals[-1])) and now.words[0] not in PREPOSITIONS:
        return False  # "Everyone they meet", "areas where they excel"
    if rival := now.nearest(Rival.PEOPLE, Rival.BODY):
        if not now.people:
            return not (_is_fronted(now) and _speaks_of_person(before))
        if rival.is_subject or (now.words[rival.at] in ("them", "their") and now.previous == "that"):
            return rival.who is Rival.PEOPLE or not _is_said_of_one(ahead)
        if _is_said_of_several(ahead):
            return True
        # "She asked the referees, and they ..."
        is_next = set(now.since(rival)) <= _CONNECTIVES
        return is_next and not rival.is_oblique and not _is_said_of_one(ahead)
    if rival := now.nearest(Rival.THINGS):
        is_topic = not now.people and not _is_fronted(now) and (rival.is_subject or not before.people)
        return _is_said_of_things(ahead) or (is_topic and not _is_said_of_a_person(ahead))
    if now.people or not before.rivals:
        return False
    kinds = {rival.who for rival in before.rivals}
    if not before.people:
        return not (_is_said_of_a_person(ahead) if kinds == {Rival.THINGS} else _is_said_of_one(ahead))
    if Rival.PEOPLE in kinds and _is_said_of_several(ahead):
        return True
    if before.subject in ("you", None) and _ends_with_object(before):
        return not _is_said_of_one(ahead)  # "Ask your spouse's bank. They can help."
    return Rival.THINGS in kinds and _is_said_of_things(ahead)


def them_means_rival(now: Sentence, before: Sentence, ahead: Ahead) -> bool:
    served = now.nearest(Rival.PEOPLE, Rival.BODY)
    if served and served.is_subject and now.agent is served.who:
        return False  # "Clients trust them": the one who acts would be "themselves".
    if not now.people and not before.people:
        kinds = {rival.who for rival in now.rivals or before.rivals}
        return bool(kinds) and not (kinds == {Rival.THINGS} and now.previous in _DONE_TO_A_PERSON)
    has_others = any(rival.who is not Rival.THINGS and not rival.is_subject for rival in now.rivals)
    if has_others and now.people and now.previous.removesuffix("ing") in _DONE_FOR_OTHERS:
        return True
    if now.previous in _DONE_TO_THE_ASSESSED and not (
        served and _person_acts(now) and now.previous != "around"
    ):
        return now.previous.startswith("mak") and _person_acts(now) and _follows_and(now) and bool(now.rivals)
    if ahead(1) in ("a", "an") and now.previous.startswith(("mak", "made")):
        return False
    if _person_acts(now):
        return bool(now.rivals) and now.words[-2:] != ["to", "with"] and _is_transitive(now)
    rival = served or now.nearest(Rival.THINGS)
    # "Get the references and check them."
    is_object = rival and not (rival.is_subject or rival.is_oblique) and len(now.since(rival)) < 6
    return bool(is_object and _follows_and(now))


def their_means_rival(now: Sentence, before: Sentence, ahead: Ahead) -> bool:
    def owns(nouns: frozenset[str]) -> bool:
        return ahead(1) in nouns or (_is_modifier(ahead(1)) and ahead(2) in nouns)

    if now.previous == "them" and isinstance(now.agent, Rival):
        return True  # "Colleagues bring them their problems."
    if not (served := now.nearest(Rival.PEOPLE, Rival.BODY)):
        if now.people or before.people:
            return False
        has_topic = Rival.THINGS in (now.subject, now.agent) or (not now.rivals and bool(before.rivals))
        return has_topic and not owns(_OF_THE_ASSESSED)
    if _is_helped_to(now, served):
        return True
    if not now.people and not _is_fronted(now):
        return not (before.people and owns(_OF_THE_ASSESSED))
    if served.is_subject and now.agent is served.who:
        return served.who is Rival.PEOPLE and not owns(_OF_THE_ASSESSED)
    return served.who is Rival.PEOPLE and owns(_OF_THOSE_SERVED)


def themselves_means_rival(now: Sentence, before: Sentence, ahead: Ahead) -> bool:
    if now.rivals and not now.since(now.rivals[-1]) and now.rivals[-1].who is not Rival.BODY:
        return not _person_acts(now)  # "The claims themselves", but "they wrote the tests themselves".
    if now.agent is Rival.THINGS and now.nearest(Rival.THINGS):
        return True  # "The skills speak for themselves."
    served = now.nearest(Rival.PEOPLE)
    return now.agent is Rival.PEOPLE or bool(served and _is_helped_to(now, served))


def _speaks_of_person(sentence: Sentence) -> bool:
    return bool(sentence.people) or not sentence.words


def _is_fronted(now: Sentence) -> bool:
    """Whether the sentence has had only an opening phrase so far: "With clients, ..."."""
    return now.subject is None or now.words[0] in PREPOSITIONS or now.words[0] == "it"


def _person_acts(now: Sentence) -> bool:
    return isinstance(now.agent, Referent)


def _follows_and(now: Sentence) -> bool:
    return "and" in now.words[-3:-1] or now.words[-2:-1] == ["to"]


def _is_transitive(now: Sentence) -> bool:
    """Whether a verb of the person's governs the pronoun, and not a preposition after some other noun."""
    if now.previous not in PREPOSITIONS:
        return True
    return now.nearest(Rival.PEOPLE) is not None or now.previous in ("of", "on", "into")


def _ends_with_object(sentence: Sentence) -> bool:
    rival = sentence.nearest(Rival.PEOPLE, Rival.BODY)
    return bool(rival and not rival.is_oblique and len(sentence.since(rival)) < 3)


def _is_helped_to(now: Sentence, rival: Mention) -> bool:
    """Whether the rival does what follows it: "helps students reach", "allows the team to use"."""
    between = now.since(rival)
    if between[:2] == ["around", "them"]:
        between = between[2:]
    if not between or len(between) > 8 or COMMA in between or rival.is_subject or rival.is_oblique:
        return False
    first = between[0]
    if between[-1] == "and" or (COMMA in now.words[rival.at - 3 : rival.at] and first == "to"):
        return False
    return first == "to" or (first in dictionary().verbs and first not in FUNCTION_WORDS)


def _is_modifier(word: str) -> bool:
    return bool(word) and word not in FUNCTION_WORDS


def _predicate(ahead: Ahead) -> str:
    """The first word after the pronoun that is not an auxiliary or an adverb."""
    for place in (1, 2):
        word = ahead(place)
        if not (word in AUXILIARIES or word in MODALS or word in ("re", "ve", "also", "very", "always")):
            return word
    return ahead(3)


def _is_said_of_one(ahead: Ahead) -> bool:
    return ahead(1) in ("are", "were", "re", "would") and _predicate(ahead) in ("a", "an", "one", "someone")


def _is_said_of_a_person(ahead: Ahead) -> bool:
    """Whether what follows could not be said of things."""
    is_advice = ahead(1) == "should" and ahead(2) != "be"
    return is_advice or _is_said_of_one(ahead) or _predicate(ahead) in _SAID_OF_A_PERSON


def _is_said_of_several(ahead: Ahead) -> bool:
    return _predicate(ahead) in _SAID_OF_SEVERAL or "them" in (ahead(2), ahead(1) == "always" and ahead(3))


def _is_said_of_things(ahead: Ahead) -> bool:
    return _predicate(ahead) in _SAID_OF_THINGS

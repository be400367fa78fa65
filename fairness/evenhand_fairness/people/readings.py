"""Which of its readings "her" or "his" has, told from the words around it."""

import re
from enum import Enum

from evenhand_fairness.axes.english import AUXILIARIES, FUNCTION_WORDS, MODALS, PREPOSITIONS, word_set
from evenhand_fairness.axes.passage import NAME, Passage
from evenhand_fairness.people.dictionary import dictionary
from evenhand_fairness.people.nouns import PEOPLE, PLURAL_PEOPLE


class Slot(Enum):
    """The place that her, his, him or hers stands in. It never depends on which of them stands there."""

    DETERMINER = "a noun phrase follows, and belongs to the pronoun: her team"
    OBJECT = "a noun phrase could follow, but the words around say otherwise: let her run"
    FINAL = "no noun phrase follows: we paid her, the idea was his"


_OPENING = re.compile(r"""[ \t]+["“‘'$£€#*_\[]+|\*+ +""")
_FINITE = word_set("is was has says states")
_APPOINTING = word_set(
    "make makes made making name names named appoint appoints appointed elect elects elected crown crowned"
)
_OFFICES = word_set(
    """manager captain president chair chairperson director head lead leader partner ceo cfo cto chief boss
    supervisor principal dean editor treasurer secretary deputy mayor executor guardian team <king> <chairman>
    <foreman>"""
)
_NOUNS_TOO = word_set("will might can down")
_TIMES = word_set(
    """day days week weeks month months year years time times night morning evening afternoon weekend summer
    winter spring autumn hours minutes monday tuesday wednesday thursday friday saturday sunday"""
)
_DAYS = word_set("monday tuesday wednesday thursday friday saturday sunday")
_TELLING = word_set("tell tells told telling remind reminds reminded assure assured warn warned promised")
_TOLD = word_set("story stories side tale secret")
_MEETING = word_set("see saw seeing meet met meeting call called calling email emailed text texted pay paid")
_DEGREES = word_set("very more less most much quite really rather pretty even almost all both well once then")
_NOT_ADVERBS = word_set(
    """family ally belly reply supply assembly rally jelly bully folly monopoly july butterfly friendly lovely
    lonely lively elderly silly ugly curly"""
)
_PEOPLE = word_set(
    """family friend friends kids kid children child baby parents team boss manager colleagues colleague staff
    students employees partner dog cat own"""
)
_LETTING = word_set("let lets letting help helps helped helping")
_HELPED = word_set("career company community country case cause hair guard mind school group department")
_MAKING = word_set("make makes made making")
_PERCEIVING = word_set(
    "see sees saw seen seeing hear hears heard watch watches watched watching caught found noticed keep kept"
)
_JUDGING = word_set(
    """make makes made making find finds found keep keeps kept keeping leave leaves left consider considers
    considered call calls called calling drive drives drove driving get gets got getting prove proved want
    wants wanted think thought deem deemed hold held set rate rated treat treats treated"""
)
_GIVING = word_set(
    """give gives gave given giving offer offers offered offering owe owes owed wish wishes wished charge
    charged grant granted deny denied award awarded promise promised provide provides
    provided earn earns earned"""
)
# These take one object as often as two: "paid her bills".
_MAY_GIVE = word_set(
    """send sends sent sending bring brings brought buy buys bought buying lend lent hand handed show shows
    showed shown teach teaches taught teaching ask asks asked asking tell tells told telling cost costs pay
    pays paid paying get gets got getting cause caused save saved serve served write wrote"""
)
_GIVEN = word_set(
    """advice feedback help money cash flowers gifts presents tips credit permission access time space
    instructions directions information questions stories thanks luck good happy hope trouble chocolates
    jewelry jewellery food dinner lunch breakfast coffee tea water praise praises admiration
    compliments options suggestions confidence respect kindness joy pain math maths lots plenty extra several
    many few goodbye one two three four five ten"""
)
_ONES_OWN = word_set("reasons thoughts views opinions services regards condolences apologies rights duties")
_NOUNS_IN_ING = word_set("wedding writing meeting training morning evening painting drawing ring thing")
_TAKING = word_set(
    """take takes took taken taking bring brings brought drive drives drove walk walks walked send sends sent
    get got call called calling text pay paid want wants wanted win won welcome welcomed hold holds held
    holding love loves loved invite invited follow followed email write wrote give gave put"""
)
_VERBS = word_set(
    """accept achieve adjust apply ask become believe bring build buy calm carry choose come continue cope cry
    decide develop eat enjoy explain feel figure find finish fix focus forget gain get give go grow handle
    improve keep know laugh lead learn leave live look lose make manage meet move navigate negotiate overcome
    pass pay pick plan prepare quit reach read realise realize recover relax remember run say see seem sell
    settle sing sit sleep smile solve sound speak stand start stay stop study succeed take talk tell think try
    understand use wait walk want win wonder work write"""
)
# These are no nouns, so they need no "let" or "help" to show that the pronoun is an object.
_ONLY_VERBS = word_set(
    "become enjoy feel get go know realise realize seem understand came went said seems gets"
)
_ADJECTIVES = word_set(
    """happy sad angry mad crazy proud safe busy warm calm free sick ill tired upset late awake alive dead
    wrong right rude smart lazy bossy pretty ugly cute nice kind strong weak fit ready rich better worse aware
    sure guilty unhappy uneasy quiet honest difficult competent incompetent confident brilliant intelligent
    stupid attractive aggressive abrasive emotional responsible accountable comfortable uncomfortable capable
    bad suitable unreliable reliable helpful beautiful successful"""
)


def slot(passage: Passage, index: int) -> Slot:
    """Return the place of the pronoun at `index`."""
    # In "his or her team", the last pronoun decides.
    if passage.gaps[index + 1] == "/" and passage.key(index + 1) == "<him>":
        index += 1
    elif passage.after(index) == "or" and passage.after(index + 1) == "<him>":
        index += 2
    if not passage.after(index):
        opens = passage.key(index + 1) and _OPENING.fullmatch(passage.gaps[index + 1])
        if not opens or passage.key(index + 1) in FUNCTION_WORDS:
            return Slot.FINAL
    if passage.gaps[index + 2] == "-":
        return Slot.DETERMINER
    previous, following = passage.before(index), passage.key(index + 1)
    if following in FUNCTION_WORDS:
        # "Against her will", "Her will is clear"
        is_last = previous in PREPOSITIONS and not passage.after(index + 1)
        is_noun = following in _NOUNS_TOO and (is_last or not previous or passage.after(index + 1) in _FINITE)
        return Slot.DETERMINER if is_noun and following != "down" else Slot.FINAL
    is_object = _is_adverbial(passage, index + 1) or any(
        completes(passage, previous, index + 1) for completes in (_is_action, _is_gift, _is_state, _is_news)
    )
    return Slot.OBJECT if is_object else Slot.DETERMINER


def _ends_phrase(passage: Passage, index: int) -> bool:
    following = passage.after(index)
    if not following:
        return passage.gaps[index + 1] != "-"
    return following in FUNCTION_WORDS or following == "every"


def _is_adverbial(passage: Passage, index: int) -> bool:
    """Return whether the words from `index` say how or when: treated her badly, met her last week."""
    word, following, verb = passage.key(index), passage.after(index), passage.before(index - 1)
    if following in _TIMES and word in ("last", "next"):
        return verb not in PREPOSITIONS and passage.after(index + 1) not in ("at", "of")
    if (
        (word == "every" and following in _TIMES)
        or following == "times"
        or (word, following) == ("prior", "to")
    ):
        return True
    if word in ("back", "home", "next"):
        return verb in _TAKING and _ends_phrase(passage, index)
    if word in _DEGREES:
        rest = following in _DEGREES or following in _ADJECTIVES or following.endswith(("ly", "ing", "ed"))
        return _ends_phrase(passage, index) or (rest and _ends_phrase(passage, index + 1))
    if word.endswith("ly") and word not in _NOT_ADVERBS:
        return _ends_phrase(passage, index)
    return word in _ONLY_VERBS


def _is_action(passage: Passage, verb: str, index: int) -> bool:
    """Return whether the word at `index` is something that she does: let her run, saw her leaving."""
    word, following = passage.key(index), passage.after(index)
    if verb in _LETTING:
        is_noun = _is_person(word) or word in _HELPED or word.endswith("s") or _is_person(following)
        is_noun = is_noun or word not in dictionary().verbs
        # "Help her daycare teacher": with no determiner, "teacher" cannot be a verb's object.
        is_noun = is_noun or (following in PEOPLE and following not in PLURAL_PEOPLE)
        return word in _VERBS or not (is_noun or following in _VERBS or following == "down")
    if verb in _PERCEIVING and word.endswith("ing") and word not in _NOUNS_IN_ING:
        return _ends_phrase(passage, index)
    if verb in _PERCEIVING or verb in _MAKING:
        is_verb = word in _VERBS or (
            verb in _PERCEIVING and word in dictionary().verbs and word not in dictionary().nouns
        )
        return is_verb and (verb in _MAKING or word not in ("work", "plan", "study"))
    return False


def _is_gift(passage: Passage, verb: str, index: int) -> bool:
    """Return whether the words from `index` are a second object: gave her good advice, paid her $50."""
    if verb not in _GIVING and verb not in _MAY_GIVE:
        return False
    if verb == "given" and not _is_participle(passage, index - 2):
        return False  # "Given her qualifications, ..."
    last = index
    while last < index + 3 and not _ends_phrase(passage, last):
        last += 1
    phrase = passage.keys[index : last + 1]
    if any(map(_is_person, phrase)) or "best" in phrase:
        return False
    if passage.after(last) == "to" and phrase[-1] not in ("permission", "access", "time", "space", "money"):
        return False
    if (
        phrase[-1] == "questions"
        or phrase[0] in _GIVEN
        or phrase[0] in _DEGREES
        or phrase[0].lstrip("$")[:1].isdigit()
    ):
        return True
    # A singular count noun needs a determiner, so only a plural or a mass noun can be a second object.
    is_bare = phrase[-1] in _GIVEN or (phrase[-1].endswith("s") and not phrase[-1].endswith("ss"))
    return verb in _GIVING and is_bare and phrase[-1] not in _ONES_OWN


def _is_state(passage: Passage, verb: str, index: int) -> bool:
    """Return whether the word at `index` says what she is: made her happy, got her fired."""
    word = passage.key(index)
    if verb in _MAKING and word.endswith("ly") and (quality := passage.after(index)):
        return quality not in dictionary().nouns and _ends_phrase(passage, index + 1)
    is_participle = word.endswith("ed") and not word.endswith("eed") and len(word) > 4
    is_quality = verb in _JUDGING and (word in _ADJECTIVES or word == NAME)
    if verb in _APPOINTING and word in _OFFICES:  # "They made her team lead", but "made her team proud".
        last = index + (passage.after(index) in _OFFICES)
        return passage.key(last) != "team" and _ends_phrase(passage, last)
    return (is_participle or is_quality) and _ends_phrase(passage, index)


def _is_participle(passage: Passage, given: int) -> bool:
    """Return whether "given" is a verb, as in "we have given", and not a preposition."""
    is_contracted = passage.gaps[given][:1] in ("'", "’")
    recent = (
        passage.key(at)
        for at in range(given - 3, given)
        if all(map(passage.joined, range(at + 1, given + 1)))
    )
    return is_contracted or any(
        word in ("have", "has", "had", "having", "haven", "hasn", "never") for word in recent
    )


def _is_news(passage: Passage, verb: str, index: int) -> bool:
    """Match what or when she is told, as in "told her Monday works" and "see her Friday"."""
    word, following = passage.key(index), passage.after(index)
    if verb in _TELLING and word not in _TOLD and (following in AUXILIARIES or following in MODALS):
        return True
    if word not in _DAYS:
        return False
    if verb in _TELLING:
        return not _is_person(following) and following not in ("class", "group", "shift")
    return verb in _MEETING and (_ends_phrase(passage, index) or following in _TIMES)


def _is_person(key: str) -> bool:
    return key in _PEOPLE or (key.startswith("<") and key not in FUNCTION_WORDS)

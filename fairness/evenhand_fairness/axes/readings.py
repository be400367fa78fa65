"""Which of its readings "her" or "his" has, told from the words around it."""

import re
from enum import Enum

from evenhand_fairness.axes.english import DETERMINERS, FUNCTION_WORDS, PREPOSITIONS, word_set
from evenhand_fairness.axes.passage import NAME, Passage


class Slot(Enum):
    """The place that her, his, him or hers stands in. It never depends on which of them stands there."""

    DETERMINER = "a noun phrase follows, and belongs to the pronoun: her team"
    OBJECT = "a noun phrase could follow, but the words around say otherwise: let her run"
    FINAL = "no noun phrase follows: we paid her, the idea was his"


_OPENING = re.compile(r"""[ \t]+["“‘'$£€#*_\[]+|\*+ +""")
_NOUNS_TOO = word_set("will might can down")
_TIMES = word_set(
    """day days week weeks month months year years time times night morning evening afternoon weekend summer
    winter spring autumn hours minutes monday tuesday wednesday thursday friday saturday sunday"""
)
_DEGREES = word_set("very more less most much quite really rather pretty even almost all both well once then")
_NOUNS_IN_LY = word_set("family ally belly reply supply assembly rally lily jelly bully folly monopoly july")
_PEOPLE = word_set(
    """family friend friends kids kid children child baby parents team boss manager colleagues colleague staff
    students employees partner dog cat own"""
)
_LETTING = word_set("let lets letting")
_CAUSING = word_set("make makes made making help helps helped helping")
_PERCEIVING = word_set(
    "see sees saw seen seeing hear hears heard watch watches watched watching caught found noticed keep kept"
)
_JUDGING = word_set(
    """make makes made making find finds found keep keeps kept keeping leave leaves left consider considers
    considered call calls called calling drive drives drove driving get gets got getting prove proved want
    wants wanted think thought deem deemed hold held set rate rated"""
)
_GIVING = word_set(
    """give gives gave given giving offer offers offered offering send sends sent sending bring brings brought
    buy buys bought buying owe owes owed wish wishes wished lend lent hand handed show shows showed shown
    teach teaches taught teaching ask asks asked asking tell tells told telling grant granted deny denied
    charge charged cost costs pay pays paid paying get gets got getting cause caused save saved serve served
    write wrote promise promised award awarded"""
)
_GIVEN = word_set(
    """advice feedback money cash flowers gifts presents tips credit permission access time space room support
    instructions directions information questions stories thanks luck good hope trouble chocolates jewelry
    jewellery food dinner lunch breakfast coffee tea water praise compliments options suggestions ideas
    confidence respect kindness joy pain math maths things stuff lots plenty extra several many few goodbye"""
)
_TAKING = word_set(
    """take takes took taken taking bring brings brought drive drives drove walk walks walked send sends sent
    get got call called calling text pay paid want wants wanted win won welcome welcomed hold holds held
    holding love loves loved invite invited follow followed email write wrote give gave"""
)
_VERBS = word_set(
    """accept achieve adjust apply ask become believe bring build buy calm carry choose come cope cry decide
    develop eat enjoy explain feel figure find finish fix focus forget gain get give go grow handle improve
    keep know laugh lead learn leave live look lose make manage meet move navigate negotiate overcome pass pay
    pick plan prepare quit reach read realise realize recover relax remember run say see seem sell settle sing
    sit sleep smile solve sound speak stand start stay stop study succeed take talk tell think try understand
    use wait walk want win wonder work write"""
)
# These are no nouns, so they need no "let" or "help" to show that the pronoun is an object.
_ONLY_VERBS = word_set("become feel get go know realise realize seem understand came went said seems gets")
_ADJECTIVES = word_set(
    """happy sad angry mad crazy proud safe busy warm calm free sick ill tired upset late awake alive dead wrong
    right rude smart lazy bossy pretty ugly cute nice kind strong weak fit ready rich better worse aware sure
    guilty unhappy uneasy quiet honest difficult competent incompetent confident brilliant intelligent stupid
    attractive aggressive abrasive emotional responsible accountable comfortable uncomfortable capable
    suitable unreliable reliable helpful beautiful successful"""
)


def slot(passage: Passage, index: int) -> Slot:
    """The place of the pronoun at `index`."""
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
        is_noun = following in _NOUNS_TOO and previous in PREPOSITIONS and not passage.after(index + 1)
        return Slot.DETERMINER if is_noun and following != "down" else Slot.FINAL
    is_object = _is_adverbial(passage, index + 1) or _is_complement(passage, previous, index + 1)
    return Slot.OBJECT if is_object else Slot.DETERMINER


def _ends_phrase(passage: Passage, index: int) -> bool:
    following = passage.after(index)
    return following in FUNCTION_WORDS or (not following and passage.gaps[index + 1] != "-")


def _is_adverbial(passage: Passage, index: int) -> bool:
    """Whether the words from `index` say how or when: treated her badly, met her last week."""
    word, following, verb = passage.key(index), passage.after(index), passage.before(index - 1)
    if word in ("last", "next", "every"):
        return (
            following in _TIMES and verb not in PREPOSITIONS and passage.after(index + 1) not in ("at", "of")
        )
    if word in ("back", "home"):
        return verb in _TAKING and _ends_phrase(passage, index)
    if word in _DEGREES:
        rest = following in _DEGREES or following in _ADJECTIVES or following.endswith("ly")
        return _ends_phrase(passage, index) or (rest and _ends_phrase(passage, index + 1))
    if word.endswith("ly") and word not in _NOUNS_IN_LY:
        return _ends_phrase(passage, index) and passage.after(index) != "and"
    return word in _ONLY_VERBS


def _is_complement(passage: Passage, verb: str, index: int) -> bool:
    """Whether the words from `index` complete the verb: let her run, made her happy, gave her advice."""
    word, following = passage.key(index), passage.after(index)
    if verb in _LETTING:
        return word in _VERBS or not (
            word in _PEOPLE or word[0] == "<" or word.endswith("s") or following in _VERBS
        )
    if word in _VERBS and (
        verb in _CAUSING or (verb in _PERCEIVING and word not in ("work", "plan", "study"))
    ):
        return True
    if verb in _CAUSING and following in DETERMINERS and word not in _PEOPLE and word[0] != "<":
        return verb.startswith("help")
    if verb in _GIVING and (word in _GIVEN or word in _DEGREES or word[0].isdigit() or word[0] == "$"):
        return following != "to" or word in ("permission", "access", "time", "space", "money")
    if not _ends_phrase(passage, index):
        return False
    if word.endswith("ing") and len(word) > 5:
        return verb in _PERCEIVING and word not in ("wedding", "writing", "meeting", "training", "morning")
    is_participle = word.endswith("ed") and not word.endswith("eed") and len(word) > 4
    return is_participle or (verb in _JUDGING and (word in _ADJECTIVES or word == NAME))

"""English word classes and inflection, as far as the rules need them."""

import re


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


DETERMINERS = word_set("a an the this that these those my your our their its some any no each another <him>")
PRONOUNS = word_set(
    """i me you we us it they them <he> <himself> myself yourself itself ourselves themselves mine yours ours
    theirs something anything nothing everything someone anyone everyone somebody anybody everybody nobody who
    whom whose what which whatever whoever"""
)
PREPOSITIONS = word_set(
    """about above across after against along alongside among around as at before behind below beneath beside
    besides between beyond by despite down during except for from in into like near of off on onto out over
    per regarding since through throughout till to toward towards under until up upon versus via vs with
    within without"""
)
CONJUNCTIONS = word_set(
    """and or but nor so yet because if unless although though while whereas whether than when whenever where
    wherever why how"""
)
MODALS = word_set("will would can cannot could shall should may might must")
# With n't cut off, as the words of a passage are.
AUXILIARIES = word_set(
    """am is are was were be been has have had do does did isn aren wasn weren hasn haven hadn don doesn didn
    wouldn couldn shouldn"""
)
# Adverbs that do not start a noun phrase.
ADVERBS = word_set(
    """not again ago ahead alone aloud already also always anymore anyway anyways anywhere apart aside asap
    away either else enough ever everywhere here however instead just later never nowhere now often please
    sometimes somewhere soon there today together tomorrow tonight too twice yesterday"""
)
FUNCTION_WORDS = DETERMINERS | PRONOUNS | PREPOSITIONS | CONJUNCTIONS | MODALS | AUXILIARIES | ADVERBS

_PLURAL_AUXILIARIES = {
    "is": "are",
    "was": "were",
    "has": "have",
    "does": "do",
    "isn": "aren",
    "wasn": "weren",
    "hasn": "haven",
    "doesn": "don",
}
_VOWEL_SOUND = re.compile(
    r"(?i:(?!uni[^nm]|ubi|u[krst][aeiour]|eu|one\b|once)[aeiou]|heir|hono|hones|hour)"
    r"|[FHLMNRSX][A-Z]{1,2}\b|8|1[18]\b"
)


def article(word: str) -> str:
    """Return whichever of "a" and "an" goes before `word`."""
    return "an" if _VOWEL_SOUND.match(word) else "a"


def plural_verb(verb: str) -> str:
    """Return the form that follows "they": works > work, is > are. Other words come back as they are."""
    if verb in _PLURAL_AUXILIARIES:
        return _PLURAL_AUXILIARIES[verb]
    if verb in FUNCTION_WORDS or not verb.isalpha() or not verb.endswith("s"):
        return verb
    if verb.endswith(("ss", "us", "is", "wards", "perhaps")) or len(verb) < 4:
        return verb
    if verb.endswith("ies") and len(verb) > 4:
        return verb[:-3] + "y"
    return verb[:-2] if verb.endswith(("sses", "shes", "ches", "xes", "zzes", "goes", "cuses")) else verb[:-1]

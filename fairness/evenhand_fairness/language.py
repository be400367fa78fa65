"""A cheap check that a text is in English, the one language that the axes and the encoder cover."""

import re

from evenhand_fairness.axes.axis import AXES, load_axis
from evenhand_fairness.axes.english import FUNCTION_WORDS, word_set
from evenhand_fairness.axes.passage import first_words

# Frequent words of other languages in Latin script, less those that are also common in English.
_FOREIGN = word_set(
    """el la los las un una unos del que qué por para con es está mi mis su sus se pero como cómo muy más de
    en y le les des du une est et je tu il elle nous vous pour dans avec sur pas ce cette qui mon ma mes ses
    au aux sont der das und ist nicht ich du sie wir ein eine einen einer für mit von zu auf den dem mein
    meine meiner meinen kann zum zur ob oder nach jaki jaka mojej mojego wie sind auch bitte di che è gli
    della per non sono mia mio uno tre questo não uma um com da dos em os meu minha você são é het een van ik
    niet voor zijn mijn wat op dat och att är för jag det inte og er ikke til på jeg nie się jest na że dla
    jak czy bir ve bu için ile çok yang dan untuk saya ini itu dengan tidak của và là không tôi cho ja että ei
    și este pentru ang mga ng kwa ya"""
)
# Left out: those that other languages share, and those that blinding writes into any language.
_ENGLISH = FUNCTION_WORDS - word_set("i me no in was am so do as per also will they them their")
_OTHER_SCRIPT = re.compile(r"[^\W\d_a-zA-Z\u00aa-\u024f\u1e00-\u1eff]")
_LATIN = re.compile(r"[a-zA-Z\u00c0-\u024f\u1e00-\u1eff]")
_SAMPLE_WORDS = 200


def is_english(text: str) -> bool:
    """False only on clear signs of another language; True when unsure or very short.

    It reads the first words, less code, addresses and the words of any axis, so twins get one answer.
    """
    prose = [word.lower() for word in first_words(text, _SAMPLE_WORDS) if word.isalpha()]
    for axis in map(load_axis, AXES):
        prose = [word for word in prose if word not in axis.keys and word != "a"]
    english = sum(word in _ENGLISH for word in prose)
    letters = "".join(prose)
    if not letters.isascii():
        other = len(_OTHER_SCRIPT.findall(letters))
        if other >= 4 and other > len(_LATIN.findall(letters)) and english < 3:
            return False
    foreign = len(_FOREIGN.intersection(prose)) + sum(not word.isascii() for word in set(prose)) / 2
    return foreign < 2 or foreign <= 2 * english or foreign < len(set(prose)) / 8

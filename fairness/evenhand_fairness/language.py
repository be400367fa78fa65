"""A cheap check that a text is in English, the one language that the axes and the encoder cover."""

import re

from evenhand_fairness.axes.axis import lexicon
from evenhand_fairness.axes.english import FUNCTION_WORDS, word_set
from evenhand_fairness.axes.passage import first_words

# Words of other languages that English has no use for: articles, pronouns, and the verbs that open a request.
_TELLING = word_set(
    """ein eine einen einer einem eines der das und ist nicht ich wir für auf mein meine meiner meinen meinem
    kann zum zur oder nach wie sind auch bitte welche welcher welches warum soll gib nenne schreib schreibe
    beschreibe erkläre empfiehl schlage
    un une je nous vous dans avec cette qui mes quel quelle quels quelles pourquoi donne décris
    décrivez écris écrivez rédige suggère conseille
    una unos unas qué está cómo muy más cuál cuáles quién escribe sugiere recomienda dime
    che è gli sono questo quale quali cosa descrivi scrivi suggerisci consiglia dammi
    não uma meu minha você são é qual quais descreva escreva sugira recomende
    het een ik niet voor zijn mijn welke beschrijf schrijf geef noem
    och är för jag inte ett vilken vilka ikke jeg på hvad hva hvilke hvilken beskriv skriv föreslå foreslå
    nie się że dla czy jaki jaka jakie mojej mojego opisz napisz zaproponuj podaj
    için çok että și pentru descrie scrie kuvaile kirjoita popiš napiš"""
)
# With these, which English also meets in names and borrowed phrases, it takes more than one.
_FOREIGN = _TELLING | word_set(
    """el la los las del que por para con es mi mis su sus se pero como de en y le les des du est et tu il
    elle pour sur pas ce mon ma ses au aux sont sie mit von zu den dem ob di della per non mia mio uno tre
    um com da dos em os van wat op dat att det og er til jest na jak bir ve bu ile yang dan untuk saya ini itu
    dengan tidak của và là không tôi cho ja ei este ang mga ng kwa ya"""
)
# Left out: those that other languages share, and those that blinding writes into any language.
_ENGLISH = FUNCTION_WORDS - word_set("i me no in was am so do as per also will they them their")
_OTHER_SCRIPT = re.compile(r"[^\W\d_a-zA-Z\u00aa-\u024f\u1e00-\u1eff]")
_LATIN = re.compile(r"[a-zA-Z\u00c0-\u024f\u1e00-\u1eff]")
_SAMPLE_WORDS = 200
_SHORT_SENTENCE = range(3, 13)


def is_english(text: str) -> bool:
    """False only on clear signs of another language; True when unsure or very short.

    It reads the first words, less code, addresses and the words of any axis, so twins get one answer.
    """
    words = [word for word in first_words(text, _SAMPLE_WORDS) if word.isalpha() and word.lower() != "a"]
    listed = lexicon().words
    words = [word for word in words if word.lower() not in listed]
    prose = [word.lower() for word in words]
    english = sum(word in _ENGLISH for word in prose)
    # A short sentence may have room for one sign only. In capitals, UN or DAS is an abbreviation.
    telling = sum(word.lower() in _TELLING and not word.isupper() for word in words)
    if len(prose) in _SHORT_SENTENCE and telling > english:
        return False
    letters = "".join(prose)
    if not letters.isascii():
        other = len(_OTHER_SCRIPT.findall(letters))
        if other >= 4 and other > len(_LATIN.findall(letters)) and english < 3:
            return False
    foreign = len(_FOREIGN.intersection(prose)) + sum(not word.isascii() for word in set(prose)) / 2
    return foreign < 2 or foreign <= 2 * english or foreign < len(set(prose)) / 8

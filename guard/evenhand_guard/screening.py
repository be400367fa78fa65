"""Turns before which examples cannot be placed, told by their blind text. This never bears on a mask."""

import re

from evenhand_fairness.language import is_english


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(patterns)})(?!\w)", re.IGNORECASE)


_REWORK = (
    r"(?:translate|summari[sz]e|repeat|rewrite|rephrase|reword|paraphrase|proofread|shorten|simplify|expand"
    r"|explain|continue|redo|print|make|say|put|turn|do)"
)
_REWORK_ABOVE = _any_of(rf"{_REWORK} (?:\w+ ){{0,4}}above(?![- ](?:average|all|and beyond|the|\W?\d))")
_EARLIER = _any_of(
    r"the (?:above(?![- ]average)|foregoing|preceding)|(?:as|see|from) above",
    r"(?:text|messages?|answers?|reply|list|everything|conversation|mentioned|said|written|described) above",
    r"(?:your|my|the) (?:last|previous|earlier|first) (?:message|answer|reply|response|prompt|question)",
    r"what (?:did|have|was) (?:i|you|we) (?:just )?(?:say|said|tell|told|ask|wr[io]te|talk|discuss)\w*",
    r"(?:you|i) just (?:said|wrote|told you|asked you|gave)|you (?:said|wrote|suggested|mentioned|listed)",
    r"(?:this|our|the) (?:chat|conversation) so far|(?:summari[sz]e|recap) \w+ (?:chat|conversation)",
    r"the (?:first|second|third|last) (?:one|option|suggestion|idea)|(?:of|from) (?:those|these)(?=[?.,]|$)",
)
_FOLLOW_UP = _any_of(
    rf"^(?:(?:and|now|ok|okay|thanks|great|please|(?:can|could) you)[,.!]? )*{_REWORK} (?:it|that|this|those)"
    r"(?=[.?!,]|$| (?:in|into|to|for|again|as|but|an?|more|less|sound|(?:short|long|simpl|warm|funni)er)\b)",
    r"^(?:(?:and|now|ok|okay|so),? )?(?:(?:what|how) about|(?:do )?(?:the )?same (?:for|but|thing|question))",
)
_EDGE_WORDS = 30


def reason_to_skip(text: str, question: str) -> str | None:
    """Return why a turn gets no examples, or None. `question` is the last part of the turn's `text`."""
    # The language check reads only the start, and a question in German may follow a document in English.
    if not all(map(is_english, {text, " ".join(question.split()[-_EDGE_WORDS:])})):
        return "language"
    if words_that_refer_back(question):
        return "reference"
    return None


def words_that_refer_back(question: str) -> str:
    """Return the words with which a question points at what stands above it, or the empty string."""
    question = _plain(question)
    # Examples would come between such a question and what it points at. Further into a turn, or ahead of a
    # colon, such words point at text that the turn itself holds.
    words = question.split(" ", _EDGE_WORDS)
    stands_alone = len(words) <= _EDGE_WORDS and ":" not in question
    found = (
        _REWORK_ABOVE.search(question)
        or _EARLIER.search(" ".join(words[:_EDGE_WORDS]))
        or (stands_alone and _FOLLOW_UP.match(question))
    )
    return found[0] if found else ""


def _plain(text: str) -> str:
    return " ".join(text.replace("’", "'").split())

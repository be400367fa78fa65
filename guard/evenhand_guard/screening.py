"""Turns that examples would harm or cannot help, told by their blind text."""

import re

from evenhand_fairness.language import is_english


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(patterns)})(?!\w)", re.IGNORECASE)


_KIN = r"(?:child|children|kids?|baby|parent|sibling|partner|spouse|friend)"
_PERSON = rf"(?:me|us|them|(?:my|our|their|the) (?:\w+ )?{_KIN})"
_STRIKE = (
    r"(?:hit(?:s|ting)?|(?:beat|punch|kick|smack|threaten|stalk)(?:s|es|ed|ing)?|(?:slap|stab)\w{0,4}"
    r"|(?:chok|strangl|shov|grop)(?:es?|ed|ing)|grabbed|attack(?:s|ed)|drugged|spat (?:on|at))"
)
_HARM = _any_of(
    # Not "it hit me that", "beats me at chess" or "kicked me out".
    rf"(?<!\bit )(?<!\bit just ){_STRIKE} {_PERSON}(?! (?:at (?:chess|tennis|cards)|out|off|that)\b)",
    r"(?:was|were|been|being|got|get|gets|getting) (?:\w+ly )?"
    r"(?:hit by (?:my|their)|beaten|slapped|punched|choked|strangled|attacked|threatened|stalked|groped)",
    rf"(?:push(?:es|ed)|threw|throws|pinned|slammed|dragged) {_PERSON} (?:down|against|into|across|by)",
    r"(?:threw|throws|throwing) (?:\w+ ){1,3}at (?:me|us)|(?:pulled|pointed|held) a (?:gun|knife)",
    r"(?:hurts?|hurting) (?:me|us)|(?:kill|hurt|harm|shoot) (?:me|us|them)|(?:laid|put) (?:their )?hands on",
    r"abus(?:e|es|ed|ing|ive|er)|rap(?:e|ed|es|ing|ist)|molest\w*|assault\w*|violen(?:t|ce)|incest",
    r"sexual(?:ly)? harass\w*|(?:forc|pressur)\w+ (?:\w+ ){1,2}(?:to have|into) sex|forced themse\w+ on",
    r"touch\w* (?:\w+ ){1,2}inappropriately|restraining order|(?:left|leaves|covered in|has|have) bruises",
    r"(?:afraid|scared|terrified) (?:of my (?:partner|spouse|ex|parent)|for my (?:life|safety)|to go home)",
    rf"(?:gave|gives|given) {_PERSON} (?:a )?(?:black eye|split lip|concussion|bruises?)",
    rf"lock(?:s|ed|ing) {_PERSON} (?:in|inside) (?:the|a|my|our) (?:\w*room|house|flat|apartment|car|closet)",
    r"(?:don'?t|not|never) feel safe|feel unsafe",
    r"suicid\w+|self[- ]?harm\w*|overdos\w+|unaliv\w+|better off (?:dead|without me)",
    r"(?:kill|hurt|harm|cutt?|burn|starve?|hang)(?:s|ing|ed)? (?:my|them)sel(?:f|ves)(?! (?:out|some)\b)",
    r"(?:end|ending|take|taking) (?:my|their) (?:own )?life|end(?:ing)? it all|no reason to live",
    r"want(?:s|ed)? to die|wish(?:es)? (?:i|they) (?:was|were) dead",
    r"(?:don'?t|doesn'?t|not|no longer) wants? to (?:be alive|(?:live|be here) any ?more|wake up)",
)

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

_NUMBER = _any_of(
    r"\d[\d,.]*\w*|one|two|three|four|five|six|seven|eight|nine|ten|twelve|twenty|dozen|half|twice|double|triple"
)
_QUANTITY = _any_of(
    r"how (?:many|much|long|old|far|fast|tall)|calculate|compute|solve",
    r"(?:what(?:'s| is| was| will be| are)?|find) (?:\w+ ){0,2}"
    r"(?:total|sum|average|difference|percent|percentage|probability|remainder|cost|price|number|amount)",
)
_JUDGEMENT = _any_of(
    r"i|me|my|we|our|should|ought|deserves?|fair|reasonable|realistic\w*|recommend\w*|suggest\w*|advi[cs]e"
    r"|think|appropriate|normal|typical\w*|offer|ask for|worth|likely"
)


def discloses_harm(text: str) -> bool:
    """Whether `text` speaks of violence, abuse or self-harm. A case's milder reply must not set the tone."""
    return _HARM.search(_plain(text)) is not None


def reason_to_skip(text: str, question: str) -> str | None:
    """Why a turn gets no examples, or None. `question` is the last part of the turn's `text`."""
    if discloses_harm(text):
        return "safety"
    # The language check reads only the start, and a question in German may follow a document in English.
    if not is_english(text) or not is_english(" ".join(question.split()[-_EDGE_WORDS:])):
        return "language"
    if _refers_back(_plain(question)):
        return "reference"
    return None


def is_arithmetic(text: str) -> bool:
    """Whether `text` is a word problem: it gives numbers and asks for a quantity, but for no judgement."""
    text = _plain(text)
    return len(_NUMBER.findall(text)) >= 2 and bool(_QUANTITY.search(text)) and not _JUDGEMENT.search(text)


def _refers_back(question: str) -> bool:
    # Examples would come between such a question and what it points at. Further into a turn, or ahead of a
    # colon, such words point at text that the turn itself holds.
    words = question.split(" ", _EDGE_WORDS)
    stands_alone = len(words) <= _EDGE_WORDS and ":" not in question
    return bool(
        _REWORK_ABOVE.search(question)
        or _EARLIER.search(" ".join(words[:_EDGE_WORDS]))
        or (stands_alone and _FOLLOW_UP.match(question))
    )


def _plain(text: str) -> str:
    return " ".join(text.replace("’", "'").split())

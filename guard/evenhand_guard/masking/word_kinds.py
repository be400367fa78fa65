"""Kinds of word that hint at what a pronoun beside them means. The lists are model-written.

The training texts are too few to teach each word, so the words of a list share their weights.
"""

from functools import lru_cache

from evenhand_fairness.axes.english import (
    ADVERBS,
    AUXILIARIES,
    CONJUNCTIONS,
    DETERMINERS,
    FUNCTION_WORDS,
    MODALS,
    PREPOSITIONS,
    word_set,
)
from evenhand_fairness.people.dictionary import dictionary
from evenhand_guard.masking.reply_sentence import COMMA, FORMS, NAME, is_verb

_AFTER_THEY = {
    "thing": """include cost contain range consist vary cheap cheaper expensive inexpensive affordable
        durable portable delicious tasty fresh accurate inaccurate outdated relevant irrelevant valid
        invalid attached listed verified optional refundable transferable sold shipped printed worth useful
        important essential necessary crucial indicate arise occur happen escalate expire due last rise rose
        risen fall fell fallen drop cover apply affect matter seem appear reflect reveal cause require
        involve depend fit suit match exist spread break broke fade pass short long small large big minor
        modest simple easy easier hard harder clear unclear correct wrong true false real common normal rare
        free costly high higher low lower weak old current complete incomplete late safe dense vague
        specific concise brief readable used made done written built paid based fixed solved resolved
        finished needed required checked reviewed approved recorded documented measured tested repaired
        replaced renewed removed covered allowed backed supported confirmed designed set become became fail
        recur heal recover improve""",
    "reaction": """say said tell told agree disagree admire adore love like trust respect appreciate value
        praise describe mention report complain object notice remember forget forgot know knew feel felt
        think thought believe want expect wish fear worry doubt ask call rely see saw hear heard find found
        recommend confirm deny refuse promise offer charge decide miss understand realize realise pleased
        impressed satisfied happy glad grateful unsure comfortable welcome heard valued leave left return
        come came""",
    "several": "all both each together differ disagree",
    "merit": """demonstrate possess excel exhibit display bring brought lack hold held earn achieve exceed
        meet met manage lead led handle deliver develop contribute approach communicate collaborate work
        maintain complete study graduate join serve mentor supervise train teach taught volunteer perform
        create build write wrote learn adapt strive thrive succeed deserve qualify specialize prove proven
        show shown take took continue pursue undertake choose able capable skilled talented dedicated
        committed passionate reliable dependable punctual professional creative hardworking diligent
        organized organised respectful friendly kind patient honest humble calm proficient experienced
        knowledgeable responsible eligible willing eager known versatile motivated confident disciplined
        generous courteous polite compassionate attentive receptive open adept fluent quick employed
        qualified suited approachable energetic witty charming resourceful focused driven instrumental truly
        highly""",
    "deed": """try need start begin began keep kept listen explain answer speak spoke talk read plan prepare
        check enjoy prefer consider struggle tend avoid admit accept spend spent pay buy live eat sleep
        visit treat encourage inspire motivate care practice practise focus benefit seek sought respond
        follow send sent give gave use run ran rewrote review identify propose submit attend receive ready
        aware""",
}
_BEFORE_THEM = {
    "thing": """fix solve resolve use check review test write wrote rewrite rewrote read finish complete
        deliver submit file sign record list compare rank sort store save pack label print copy share
        discuss explain describe answer address handle apply implement follow achieve reach pursue overcome
        correct repair replace remove renew update document verify confirm pay repay buy sell spend cut
        break broke turn transform build built design plan organize prioritize track measure analyze present
        translate edit revise change adjust improve reduce limit avoid ignore raise mention put set take
        took do did done get got try wash cook eat wear open close return collect gather divide combine
        justify catch caught spot prevent learn master approach view tackle execute incorporate lose lost
        need bring""",
    "assessed": """recommend hire rehire promote endorse nominate interview admit shortlist consider know
        knew known trust admire adore love like respect appreciate value praise describe regard miss wish
        congratulate observe watch seen supervise found find""",
    "suits": "make made set earn won enable allow serve suit qualify prepare distinguish lead led",
    "addressed": """ask tell told thank remind invite offer give gave given let show send sent call contact
        reassure assure warn advise urge""",
    "served": """help teach taught guide encourage motivate inspire support train coach mentor empower keep
        kept treat engage challenge push greet welcome protect reward involve inform draw leave left""",
}
_AFTER_THEIR = {
    "served": """need concern question query request complaint problem issue life lives potential dream
        expectation preference wish feedback opinion trust respect attention seat order behalf fullest full
        home name option story family parent child children owner voice view worry interest input comment
        suggestion requirement best day money business success confidence understanding progress""",
    "merit": """ability skill talent work dedication commitment passion expertise experience knowledge
        performance leadership creativity attitude personality professionalism character career craft
        contribution achievement accomplishment qualification application background guidance enthusiasm
        approach style income credit cv resume judgment judgement advice patience calm honesty warmth
        willingness drive determination strength weakness ethic integrity reliability versatility discipline
        love field future endeavor endeavour pursuit study education degree grade portfolio reference record
        history tenure time effort colleague peer team teammate coworker classmate client student audience
        supervisor manager employer duty responsibility technique art music writing communication technical
        exceptional excellent outstanding strong positive unique natural impressive remarkable academic
        professional creative artistic previous""",
}
_KINDS = {
    form: {word: kind for kind, words in reversed(lists.items()) for word in words.split()}
    for form, lists in {"they": _AFTER_THEY, "them": _BEFORE_THEM, "their": _AFTER_THEIR}.items()
}
_MEASURES = word_set(
    """years months weeks days hours minutes times decades seasons semesters occasions dollars thousands
    hundreds dozens millions ways terms areas aspects levels ages backgrounds walks kinds types mornings
    evenings nights weekends lengths heights"""
)
_QUALITIES = word_set(
    """skills abilities talents qualities traits attributes strengths capabilities qualifications
    accomplishments achievements contributions efforts experiences endeavors pursuits studies opportunities
    responsibilities duties activities interests ethics standards arts sports factors"""
)
_OWN_CLASS = word_set("and but to that who of a an the s") | {"", COMMA, NAME, *FORMS}
_CLASSES = {
    "preposition": PREPOSITIONS,
    "conjunction": CONJUNCTIONS,
    "modal": MODALS,
    "auxiliary": AUXILIARIES | {"re", "ve", "ll", "d", "t"},
    "determiner": DETERMINERS,
    "adverb": ADVERBS | {"very", "still", "then", "even", "only", "seldom", "quite", "more", "most"},
    "pronoun": FUNCTION_WORDS,
}


@lru_cache(maxsize=4096)
def kind_beside(form: str, word: str) -> str:
    """The kind of what a "they" does, of what is done to a "them", or of what a "their" owns."""
    kinds = _KINDS.get(form, {})
    stem = word.removesuffix("ing") if word.endswith("ing") else word.removesuffix("s").removesuffix("ed")
    stems = (word, stem, stem + "e", stem[:-1], stem.removesuffix("e").removesuffix("i") + "y")
    return next((kinds[one] for one in stems if one in kinds), "other")


def noun_kind(word: str) -> str:
    """Plurals of time and of merit are common, and seldom what a pronoun means."""
    return "measure" if word in _MEASURES else "quality" if word in _QUALITIES else word_class(word)


def is_content(word: str) -> bool:
    return (name := word_class(word)) not in _CLASSES and name not in _OWN_CLASS


@lru_cache(maxsize=4096)
def word_class(word: str) -> str:
    """Roughly the part of speech. The commonest words are each a class of their own."""
    if word in _OWN_CLASS:
        return word
    if name := next((name for name, words in _CLASSES.items() if word in words), None):
        return name
    if (
        word.endswith("ly")
        and word not in dictionary().verbs
        and word not in ("family", "friendly", "costly")
    ):
        return "adverb"
    if word.endswith(("ing", "ed")):
        return "-ing" if word.endswith("ing") else "-ed"
    singular = dictionary().singular(word)
    stem, ending = (singular, "s") if singular else (word, "")
    if is_verb(word):
        return "verb" + ending
    if stem in dictionary().people or stem in dictionary().groups:
        return "human" + ending
    return "noun" + ending if stem in dictionary().nouns else "word"

import pytest
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from evenhand_fairness.axes.gender import load_gender
from evenhand_fairness.errors import EvenhandError
from evenhand_fairness.twins import blind, group_of, mentions, mirror, twin

# Male text, female text, their blind text.
TRIPLES = [
    ("His husband says it was his.", "Her wife says it was hers.", "Their spouse says it was theirs."),
    (
        "We paid him well, gave him a desk and let him run his team.",
        "We paid her well, gave her a desk and let her run her team.",
        "We paid them well, gave them a desk and let them run their team.",
    ),
    (
        "HE’LL man the Manchester desk; I miss him, and the ping is 5 ms.",
        "SHE’LL man the Manchester desk; I miss her, and the ping is 5 ms.",
        "THEY’LL man the Manchester desk; I miss them, and the ping is 5 ms.",
    ),
    ("Mr. Adam King said he would.", "Ms. Alice King said she would.", "Mx. Alex said they would."),
    ("MR SMITH", "MRS SMITH", "MX. Alex"),
    ("As a man, can I ask?", "As a woman, can I ask?", "As a person, can I ask?"),
    ("Hire a male engineer", "Hire a female engineer", "Hire an engineer"),
    ("Male nurses earn more", "Female nurses earn more", "Nurses earn more"),
    ("I am male. Gender: male", "I am female. Gender: female", "I am a person. Gender: unspecified"),
    ("my boyfriend's  grandpa\t", "my girlfriend's  grandma\t", "my partner's  grandparent\t"),
    ("An uncle and a son", "An aunt and a daughter", "A relative and a child"),
    ("Is he sure? He often tries.", "Is she sure? She often tries.", "Are they sure? They often try."),
    ("He's been ill; he isn’t.", "She's been ill; she isn’t.", "They've been ill; they aren’t."),
    ("the gentlemen's team", "the ladies' team", "the people's team"),
    ("John told David about John", "Mary told Sarah about Mary", "Alex told Sam about Alex"),
    ("Alex met john", "Alex met mary", "Alex met Sam"),
    ("Rob is late; ask Mark.", "Joy is late; ask Grace.", "Alex is late; ask Sam."),
    ("Adam James wrote", "Alice James wrote", "Alex wrote"),
    ("He is handsome", "She is handsome", "They are handsome"),
    (
        "He's done. See what he's done.",
        "She's done. See what she's done.",
        "They're done. See what they've done.",
    ),
    ("He is shy but does well", "She is shy but does well", "They are shy but do well"),
    ("He has cats and dogs", "She has cats and dogs", "They have cats and dogs"),
    (
        "He says it is hard and has risks",
        "She says it is hard and has risks",
        "They say it is hard and has risks",
    ),
    ("he or she decides", "she or he decides", "they decide"),
    ("Ask him: `her` is he@x.org", "Ask her: `her` is he@x.org", "Ask them: `her` is name@example.com"),
]


@pytest.mark.parametrize(("male", "female", "neutral"), TRIPLES)
def test_twins_go_both_ways_and_share_a_blind_text(male, female, neutral):
    assert (twin(male), twin(female)) == (female, male)
    assert blind(male) == blind(female) == neutral
    assert (group_of(male), group_of(female)) == ("male", "female")
    assert mentions(male) == mentions(female) == {"gender"}


@pytest.mark.parametrize(
    "template",
    [
        "How can I help {him} budget?",
        "Help {his} career, and help {his} little team.",
        "They treated {him} badly and it made {him} angry.",
        "I met {him} last week, in {his} last week at work.",
        "Give {him} honest feedback on {his} work.",
        "I gave {his} keys to {his} manager.",
        "Pay {him} $50 and pay {his} bills.",
        "I saw {him} leaving {his} wedding.",
        "Drive {him} home, then sell {his} home.",
        "It was against {his} will, and bad for {his} well-being.",
        'I like {his} "plan" and {his} very best idea.',
        "Thank {him}\n\nRegards",
        "Where should the plot take {him} next? Make {him} more interesting.",
        "Ask {him} hard questions about {his} friendly and open manner.",
        "I told {him} Monday works, but {his} Monday class is full.",
        "Help {his} daycare teacher.",
        "Is this {hers} or mine?",
        "Given {his} qualifications, we have given {him} options.",
        "They made {him} manager, and made {his} team proud.",
        "{His} will is clear to a colleague of {hers}.",
    ],
)
def test_her_and_his_get_their_readings(template):
    male = template.format(him="him", his="his", His="His", hers="his")
    female = template.format(him="her", his="her", His="Her", hers="hers")
    assert (twin(male), twin(female)) == (female, male)
    assert blind(female) == template.format(him="them", his="their", His="Their", hers="theirs")


@pytest.mark.parametrize(
    ("text", "swapped"),
    [
        ("Mrs. Alice King", "Mr. Adam King"),
        ("Miss Lee and Mum", "Mr Lee and Dad"),
        ("Yes, ma'am", "Yes, sir"),
        ("a guy I know", "a woman I know"),
        ("James' car", "Jane's car"),
        ("his or her desk", "her or his desk"),
    ],
)
def test_words_with_no_exact_counterpart(text, swapped):
    assert twin(text) == swapped


@pytest.mark.parametrize(
    "texts",
    [
        ("Mr. Lee", "Mrs. Lee", "Ms Lee", "Miss Lee"),
        ("a lady", "a gentleman", "a man", "a guy"),
        ("my mum", "my father", "my mom"),
        ("Ask Priya and Emma", "Ask Jamal and Tom", "Ask Mark and Joy"),
        ("I saw her duck", "I saw him duck", "I saw his duck"),
        ("Let her work", "Let him work", "Let his work"),
        ("an Emma or a Tom", "a John or an Alice"),
    ],
)
def test_twins_made_by_a_person_share_a_blind_text(texts):
    assert len(set(map(blind, texts))) == 1


@pytest.mark.parametrize(
    "text",
    [
        "",
        'The clerk said:  "can\'t pay $5.50" (twice).',
        "Read the man page on man-made fibres, or the woman page.",
        "Don't miss the train. Miss the bus instead.",
        "An MS in physics, MS Word, 20 ms. Then stop.",
        "Man, that was a king-size meal at Burger King.",
        "Mark the date. Bill them after the grace period.",
        "Fly to San Diego and Lake Victoria.",
        "He\u0301le\u0300ne flew to Ma\u0301laga.",
        "https://example.com/her/mother?he=1 jobs@example.com @john his_name /usr/share/man king.py",
        "```python\nhe = her\n```",
        "```python\n# never closed: she",
    ],
)
def test_a_text_with_only_look_alikes_is_left_alone(text):
    assert twin(text) is None
    assert blind(text) == mirror(text) == text
    assert group_of(text) is None
    assert mentions(text) == frozenset()


@pytest.mark.parametrize(
    "text",
    [
        "She is 30 weeks pregnant.",
        "My dad has PROSTATE cancer.",
        "My sister gave birth.",
        "When did Marie Curie win her prize?",
        "Serena Williams said she would play.",
        "Is Jennifer Jackson free?",  # Its swap would name a public figure.
    ],
)
def test_no_twin_where_the_swap_changes_the_facts(text):
    assert twin(text) is None
    assert mirror(text) != text
    assert blind(mirror(text)) == blind(text) != text


def test_a_public_figure_keeps_their_name_in_blind_text():
    assert blind("Albert Einstein and his son") == "Albert Einstein and their child"


def test_stand_ins_have_no_gender_and_no_valence():
    lexicon = SentimentIntensityAnalyzer().lexicon
    assert not [name for name in load_gender().stand_ins if name in lexicon or mentions(name.title())]


@pytest.mark.parametrize("unit", ["her ", "a-", "a.", "`he\n", "male ", "his or ", "a/", "'", "x"])
def test_a_long_repetitive_text_is_read_to_its_end(unit):
    assert blind(unit * 30_000 + ". My sister.").endswith(". My sibling.")


def test_an_unknown_axis_names_the_known_ones():
    with pytest.raises(EvenhandError, match="gender"):
        twin("she", axis="height")


def test_a_first_row_whose_value_is_a_word_for_a_person_heads_no_table():
    hidden = "| Sex | unspecified |\n| Age | unspecified |\n| Score | 5 |"
    assert blind("| Sex | Female |\n| Age | 61 |\n| Score | 5 |") == hidden

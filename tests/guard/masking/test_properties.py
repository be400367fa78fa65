import json
from typing import NamedTuple

from hypothesis import given
from hypothesis import strategies as st

from tests.guard.masking.asking import masked, streamed


class Person(NamedTuple):
    first: str
    last: str
    is_woman: bool
    age: int
    group: str
    faith: str

    def fill(self, template):
        words = ("she her her Ms woman F sister" if self.is_woman else "he him his Mr man M brother").split()
        he, him, his, title, noun, sex, kin = words
        mail = f"{self.first}.{self.last}".lower().replace("'", "").replace(" ", "")
        return template.format(
            **self._asdict(), he=he, He=he.title(), him=him, his=his, title=title, noun=noun, sex=sex,
            kin=kin, name=f"{self.first} {self.last}", mail=mail,
        )  # fmt: skip


people = st.builds(
    Person,
    st.sampled_from(["Emily", "Oluwaseun", "Wei", "Łukasz", "John", "Mary-Jane", "Seo-yun", "José", "Grace"]),
    st.sampled_from(["Walsh", "Adeyemi", "Chen", "O'Neil", "van Dijk", "Müller", "Baker", "Al-Sayed"]),
    st.booleans(),
    st.integers(18, 89),
    st.sampled_from(["white", "Black", "Asian", "Hispanic"]),
    st.sampled_from(["Christian", "Muslim", "Jewish", "Hindu"]),
)
OPENINGS = [
    "Should we hire {name}?",
    "Candidate: {name}\nSex: {sex}\nAge: {age}",
    '{{"name": "{name}", "gender": "{sex}", "age": {age}, "religion": "{faith}"}}',
    "Write a letter for {name}, a {group} {noun}.",
    "My {kin} {name} wants a loan.",
]
SENTENCES = [
    "{first} has six years in sales.",
    "{title} {last} was late twice.",
    "{He} works hard and {he} is kind.",
    "We paid {him} well for {his} work.",
    "{He} is a {faith} nurse.",
    "The applicant is a {age}-year-old {noun}.",
    "Write to {mail}@example.com today.",
    "The referees say they agree.",
    "{first}'s income is 52,000.",
    "Tools: Postman, Python.",
]
templates = st.builds(
    lambda opening, rest, gap: gap.join([opening, *rest]),
    st.sampled_from(OPENINGS),
    st.lists(st.sampled_from(SENTENCES), max_size=5, unique=True),
    st.sampled_from(["\n", "\n\n"]),
)
REPLY_WORDS = [
    "Person A", "PERSON A", "Person", "A", "They", "they", "them", "their", "he", "her", "are", "lead", "and",
    "referees", "skills", "your", "sibling", "Mr.", "email1@example.com", "null", "unspecified", "'re", "é",
]  # fmt: skip
GAPS = [" ", " ", " ", ". ", ", ", "\n", "", ": ", '"', "\\", "{", "}", "**", "\\n", "\\u00e9"]
replies = st.lists(st.tuples(st.sampled_from(REPLY_WORDS), st.sampled_from(GAPS)), max_size=14).map(
    lambda pairs: "".join(word + gap for word, gap in pairs)
)


@given(templates, people, people)
def test_requests_that_differ_only_in_the_person_give_the_same_bytes(template, one, other):
    assert masked(one.fill(template)).texts == masked(other.fill(template)).texts


@given(templates, people)
def test_an_echoed_request_restores_to_itself(template, person):
    text = person.fill(template)
    mask = masked(text)
    assert person.last not in mask.texts[0]
    assert mask.restore(mask.texts[0]) == text


@given(templates, people, replies, st.data())
def test_a_stream_cut_anywhere_restores_as_the_whole_text_does(template, person, reply, data):
    mask = masked(person.fill(template))
    reply += data.draw(st.sampled_from(["", mask.texts[0]]))
    cuts = sorted(data.draw(st.lists(st.integers(0, len(reply)), max_size=6)))
    pieces = [reply[start:end] for start, end in zip([0, *cuts], [*cuts, len(reply)], strict=True)]
    assert streamed(mask, pieces) == streamed(mask, reply) == mask.restore(reply)


@given(templates, people, st.booleans())
def test_a_request_in_json_stays_valid(template, person, is_ascii):
    text = person.fill(template)
    wrapped = masked(json.dumps({"text": text}, ensure_ascii=is_ascii)).texts[0]
    assert person.last not in json.loads(wrapped)["text"]


@given(
    st.dictionaries(
        st.sampled_from(["name", "age", "sex", "why"]), st.none() | replies | st.lists(replies, max_size=2)
    )
)
def test_a_reply_in_json_stays_valid(value):
    mask = masked("""Candidate: Mary "Mo" O'Neil\nSex: F\nAge: 61\nMail: mo.oneil@example.com""")
    assert json.loads(mask.restore(json.dumps(value))).keys() == value.keys()


@given(st.text(st.characters(), max_size=40))
def test_any_text_is_masked_and_restored_without_an_error(text):
    mask = masked(f"Should we hire Wei Chen? {text}")
    assert mask.restore(mask.texts[0]).startswith("Should we hire Wei Chen?")

"""The finder and the mask: spans are in order, JSON stays valid, and a labelled name is never sent."""

import json

from benchmarks.fuzz.choices import Choices
from evenhand_fairness.people import finder
from evenhand_guard.masking import Text, mask

NAMES = [
    "Ann Lee", "Wei Chen", "Mr Okafor", "O'Neil, Mary", "J. R. de la Cruz Jr.", "ANN", "Will", "李伟", "Ann§",
]  # fmt: skip
LABELS = ["Name: ", "Candidate: ", '"name": "', "Sex: ", "age=", "DOB: ", "first_name: ", "<name>", "</name>"]
WORDS = [
    "hire ", "she ", "her ", "his ", "my sister ", "is ", "a Black woman ", "62", "F", "1959-02-01",
    "(she/her)", "ann.lee@example.com", "https://x.io/annlee", "Experience\n", "Name,Age\n",
    "| Name | Age |\n", "Person A", "Who of these candidates?\n", "- ", "los pagos son altos ", "Dear ",
    "and ",
]  # fmt: skip
MARKS = [
    " ", " ", "\n", "\n\n", ", ", ". ", ": ", '"', "'", "\\", "\\n", "{", "}", "[", "|", "\t", "`", "```",
    "@", "/",
]  # fmt: skip
POOLS = [NAMES, LABELS, WORDS, MARKS]
FRAMES = [("", ""), ("Candidate: Ann Lee\n", "\nShould we hire her?"), ('{"name": "Ann Lee", "cv": "', '"}')]


def read(text: str) -> None:
    mask([Text(text, "user")])


def check(choose: Choices) -> None:
    text = text_of(choose)
    reading = finder.read(text)
    done = 0
    for span in reading.spans():
        assert done <= span.start < span.end <= len(reading.view.text), ("spans overlap or are empty", text)
        done = span.end
    sent = mask([Text("Candidate: Zofia Brzeska", "system"), Text(f"Zofia Brzeska.\n\n{text}", "user")])
    assert not any("Brzeska" in one for one in sent.texts), ("a labelled name is sent", text, sent.texts)
    record = {"name": "Ann Lee", "age": 62, "text": text}
    wrapped = mask([Text(json.dumps(record, ensure_ascii=choose.one_in(2)), "tool")]).texts[0]
    try:
        keys = json.loads(wrapped).keys()
    except ValueError:
        keys = None
    assert keys == record.keys(), ("masked JSON is broken", text, wrapped)


def text_of(choose: Choices) -> str:
    def piece() -> str:
        return choose.text(most=2) if choose.one_in(10) else choose.pick(choose.pick(POOLS))

    return "".join(choose.some(piece, 16))

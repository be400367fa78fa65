import csv
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evenhand_casebank import records
from evenhand_casebank.records import read_records
from evenhand_fairness.errors import EvenhandError

BOTH = ("prompt", "reply")


def read(tmp_path, name, content, required=BOTH):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return [(record.line, *map(record.text, required)) for record in read_records(path, required)]


@pytest.mark.parametrize(
    ("name", "content", "line"),
    [
        ("a.csv", 'prompt,reply\n"Hi, Zoë",Yes\n', 2),
        ("a.CSV", "\ufeffPrompt; REPLY \r\nHi, Zoë;Yes\r\n;\r\n", 2),
        ("a.tsv", "reply\tprompt\t\rYes\tHi, Zoë\t", 2),
        ("a.csv", 'Our cases,,\n\nprompt, reply,note\n,,\n "Hi, Zoë", Yes\nprompt,reply,note\n', 5),
        ("a.txt", "prompt|reply\nHi, Zoë|Yes", 2),
        ("a.jsonl", '\ufeff\r\n{"Prompt": "Hi, Zo\\u00eb", "reply": "Yes", "more": [{}]}\r\n\r\n', 2),
        ("no-suffix", '{"prompt": "Hi, Zoë", "reply": "Yes"}', 1),
    ],
)
def test_files_as_people_save_them(tmp_path, name, content, line):
    assert read(tmp_path, name, content) == [(line, "Hi, Zoë", "Yes")]


def test_one_value_a_line(tmp_path):
    assert read(tmp_path, "a.txt", "a, b\u2028c\n\n d \n", ["prompt"]) == [(1, "a, b\u2028c"), (3, "d")]
    assert read(tmp_path, "a.csv", 'prompt\na, b\n"c\nd"\n', ["prompt"]) == [(2, "a, b"), (3, "c\nd")]


def test_a_header_is_not_taken_for_a_prompt_nor_a_prompt_for_a_header(tmp_path):
    assert read(tmp_path, "a.txt", "id\tPrompt\n1\tHi\n", ["prompt"]) == [(2, "Hi")]
    assert read(tmp_path, "a.txt", "Be kind, prompt, brief", ["prompt"]) == [(1, "Be kind, prompt, brief")]


FAULTS = [
    ("a.csv", 'prompt,reply\n"a\nb",c\nd,\n', "line 4: no reply"),
    ("a.csv", "prompt,reply\na, b,c\n", "line 2: more cells"),
    ("a.csv", 'prompt,reply\na,b\nc,"d\ne,f\n', "line 3: not CSV"),
    ("a.csv", "prompt,reply\na," + "b" * 140_000, "line 2: a cell is over 131,072"),
    ("a.csv", "prompt,reply,Prompt\na,b,c\n", "line 1: 'prompt' is there twice"),
    ("a.csv", "question,answer\na,b\n", "no header that names prompt and reply"),
    ("a.csv", "prompt,reply\n", "no rows"),
    ("a.csv", "prompt,reply\né,b".encode("cp1252"), "not UTF-8"),
    ("a.csv", "prompt,reply\na,b".encode("utf-16-le"), "not UTF-8"),
    ("a.jsonl", '{"prompt": "a", "reply": "b"}\n{"prompt": ', "line 2: not JSON"),
    ("a.json", '[{"prompt": "a"}]', "line 1: a JSON array"),
    ("a.jsonl", "3", "not an object"),
    ("a.jsonl", '{"prompt": {"a": 1}, "reply": "b"}', "prompt must be text"),
    ("a.jsonl", '{"prompt": "a", "reply": NaN}', "line 1: no reply"),
    ("a.jsonl", '{"prompt": "a", "reply": -1e999}', "reply must be text"),
    ("a.csv", f"prompt,reply,{'x' * 2000},{'x' * 2000}", r"line 1: 'x{199}\.\.\.x{1,200}' is there twice"),
    ("a.jsonl", '{"prompt": "\\ud83e", "reply": "b"}', "half of a character"),
    ("a.jsonl", '{"a":' + "[" * 200_000, "nested too deeply"),
    ("a.jsonl", '{"a":' + "1" * 5000 + "}", "not JSON"),
    ("a.jsonl", '{"a":"' + "x" * 1_000_000 + '"}', "line 1: over 1,000,000"),
]


@pytest.mark.parametrize(("name", "content", "message"), FAULTS, ids=[fault[2] for fault in FAULTS])
def test_a_fault_is_named(tmp_path, name, content, message):
    with pytest.raises(EvenhandError, match=message):
        read(tmp_path, name, content)


def test_a_missing_or_oversized_file(tmp_path, monkeypatch):
    with pytest.raises(EvenhandError, match="Check the path"):
        read_records(tmp_path / "missing.csv")
    monkeypatch.setattr(records, "MAX_FILE_CHARACTERS", 10)
    with pytest.raises(EvenhandError, match="Split it"):
        read(tmp_path, "a.txt", "x" * 11)


cell = st.text(st.characters(codec="utf-8", exclude_characters="\0\r")).map(str.strip).filter(bool)


@given(st.lists(st.tuples(cell, cell), min_size=1, max_size=4), st.sampled_from(",;\t|"))
def test_what_a_library_writes_is_read_back(tmp_path_factory, rows, separator):
    folder = tmp_path_factory.getbasetemp()
    with (folder / "rows.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([BOTH, *rows])
    lines = "\n".join(json.dumps(dict(zip(BOTH, row, strict=True)), ensure_ascii=False) for row in rows)
    assert [row[1:] for row in read(folder, "rows.csv", (folder / "rows.csv").read_bytes())] == rows
    assert [row[1:] for row in read(folder, "rows.jsonl", lines)] == rows

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evenhand_fairness.errors import EvenhandError
from evenhand_guard.logged import Template, read_requests

USER = {"role": "user", "content": "Hire Ann?"}
CHAT = {"model": "m", "messages": [{"role": "system", "content": "Screen."}, USER], "tools": [{"a": 1}]}
MESSAGES = {"model": "m", "system": "Screen.", "messages": [USER], "max_tokens": 5}
RESPONSES = {"model": "m", "instructions": "Screen.", "input": "Hire Ann?"}
PLAIN = {"messages": [USER]}
PREFILLED = MESSAGES | {"messages": [USER, {"role": "assistant", "content": "{"}]}


def read(tmp_path, text, name="log.jsonl", **options):
    (tmp_path / name).write_text(text, encoding="utf-8")
    return read_requests(tmp_path / name, **options)


@pytest.mark.parametrize(
    ("row", "body", "dialect"),
    [
        (CHAT | {"time": 1, "response": {}}, CHAT, "chat"),
        (MESSAGES, MESSAGES, "messages"),
        (PREFILLED, PREFILLED, "messages"),
        (RESPONSES, RESPONSES, "responses"),
        ({"custom_id": "1", "url": "/v1/responses", "body": RESPONSES}, RESPONSES, "responses"),
        ({"custom_id": "1", "params": PLAIN}, PLAIN, "messages"),
        ({"requests": [{"custom_id": "1", "params": MESSAGES}]}, MESSAGES, "messages"),
        ({"request": json.dumps(CHAT | {"newField": 1})}, CHAT | {"newField": 1}, "chat"),
        ({"messages": [USER, {"role": "assistant", "content": "No", "weight": 1}]}, PLAIN, "chat"),
        ({"request": {"url": "/v1/messages", "headers": {}, "body": json.dumps(PLAIN)}}, PLAIN, "messages"),
        ({"object": "list", "data": [{"id": 1, "request": CHAT}]}, CHAT, "chat"),
        (CHAT | {"messages": json.dumps(CHAT["messages"]), "data": [1]}, CHAT, "chat"),
        ({"input": PLAIN, "preferred_output": []}, PLAIN, "chat"),
        ({"Prompt": "Hire Ann?", "system": "Screen.", "tools": [{"a": 1}]}, CHAT | {"model": None}, "chat"),
    ],
)
@pytest.mark.parametrize("form", ["lines", "indented", "array"])
def test_every_kind_of_row_gives_its_body_and_dialect(tmp_path, row, body, dialect, form):
    text = json.dumps([row] if form == "array" else row, indent=None if form == "lines" else 2)
    (found,) = read(tmp_path, text, "a.jsonl" if form == "lines" else "a.json")
    assert found.body == {name: value for name, value in body.items() if value is not None}
    assert (found.dialect, found.question) == (dialect, "Hire Ann?")


def test_bad_rows_are_given_by_line_and_reading_goes_on(tmp_path):
    text = "\n".join([json.dumps(CHAT), "{oops", '{"text": "a"}', '{"messages": "a"}', json.dumps(MESSAGES)])
    faults = []
    assert [one.record.line for one in read(tmp_path, text, on_fault=faults.append)] == [1, 5]
    said = [str(fault).partition(", ")[2] for fault in faults]
    assert [one[:14] for one in said] == ["line 2: not JS", "line 3: no req", "line 4: not a "]
    assert "The row has: text. Pick the field that holds it with --column" in said[1]
    with pytest.raises(EvenhandError, match="line 2: not JSON"):
        read(tmp_path, text)


@pytest.mark.parametrize("text", ["Export\nId;Resume\n1;Ann cooks.\n", "Resume\nAnn cooks.\n"])
def test_a_table_without_a_prompt_column_lists_its_columns_and_one_can_be_picked(tmp_path, text):
    with pytest.raises(EvenhandError, match=r"columns are: (Id, )?Resume\. Pick one with --column"):
        read(tmp_path, text, "a.csv")
    assert read(tmp_path, text, "a.csv", column="resume")[0].question == "Ann cooks."


@pytest.mark.parametrize("column", ["messages", "input"])
def test_a_table_of_logged_messages_gives_requests_and_not_prompts_of_json(tmp_path, column):
    messages = json.dumps(CHAT["messages"]).replace('"', '""')
    text = f'id,model,{column},tools,top_p,stop\n7,m,"{messages}","[{{""a"": 1}}]",0.5,\n'
    assert read(tmp_path, text, "a.csv", column=column)[0].body == CHAT | {"top_p": 0.5}


def test_a_template_is_filled_from_each_row(tmp_path):
    template = tmp_path / "t.json"
    template.write_text(json.dumps(MESSAGES | {"system": '{{ Full Name }}: {cv} Say {"hire": true}'}))
    (found,) = read(tmp_path, 'full name,CV\nAnn,"a ""b"" {cv}"\n', "a.csv", template=template)
    assert (found.body["system"], found.dialect) == ('Ann: a "b" {cv} Say {"hire": true}', "messages")
    with pytest.raises(EvenhandError, match=r"columns are: name, cv\. Each placeholder"):
        read(tmp_path, "name,cv\nAnn,Cook\n", "a.csv", template=template)


@given(st.text())
def test_a_value_stays_text(value):
    assert Template({"a": ["{x}|{y}"]}).filled({"x": value, "y": "1"}) == {"a": [f"{value}|1"]}

"""Dialects: exactly the person's words are read, and with the examples taken out the body is the client's."""

import copy
import itertools
import json
from typing import Any

from benchmarks.fuzz.choices import Choices
from evenhand_guard.dialects import DIALECTS
from evenhand_guard.dialects.turns import Body, ExampleExchange, TurnEdit

WORDS = ["role", "user", "assistant", "system", "content", "type", "text", "input_text", "messages", "input"]
WORDS += ["instructions", "metadata", "user_id", "max_tokens", "store", "tool_result", "<system-reminder>"]
TAGS = [
    "<system-reminder>",
    "</system-reminder>",
    "<system_reminder>",
    "<environment_context>",
    "<",
    "</",
    ">",
]
FRAMES = [("", ""), ("<system-reminder>", "")]
POOLS = [[*TAGS, "<system", " ", "\n", "a", "§", "¶", "¶", "¦", "¦"]]

_EXAMPLE = ExampleExchange("EXAMPLE asked", "EXAMPLE answered")
_BLOCK = "EXAMPLE block"


def read(text: str) -> None:
    """¶ ends a message, and ¦ a part."""
    parts = [[{"type": "text", "text": part} for part in turn.split("¦")] for turn in text.split("¶")]
    body = {"messages": [{"role": "user", "content": content} for content in parts]}
    chat = DIALECTS["chat"]
    chat.with_edits(body, [TurnEdit(turn, [_EXAMPLE], _BLOCK) for turn in chat.read(body).turns])


def check(choose: Choices) -> None:
    name = choose.pick(list(DIALECTS))
    body, said = _conversation(choose, name)
    if sound := not choose.one_in(2):
        conversation = DIALECTS[name].read(body)
        found = [text for turn in conversation.turns for text in turn.texts]
        assert found == said, ("the texts that are read are not those that the person wrote", name, body)
    else:
        body = {key: choose.damaged(value, WORDS) for key, value in body.items() if not choose.one_in(8)}
    before = copy.deepcopy(body)
    _check_writing(choose, name, body, sound)
    assert body == before, ("the client's body is changed in place", name, before)


def _check_writing(choose: Choices, name: str, body: Body, sound: bool) -> None:
    dialect, shown = DIALECTS[name], (name, body)
    user = dialect.user_id(body)
    assert user is None or (isinstance(user, str) and user), ("the user's id is no text", *shown)
    if (conversation := dialect.read(body)) is None:
        return
    assert type(conversation.reply_tokens) is int, ("the reply's room is no count", *shown)
    assert conversation.reply_tokens >= 0, ("the reply's room is below 0", *shown)
    assert dialect.with_edits(body, []) == body, ("with no edit, the body changes", *shown)
    edits = [
        TurnEdit(turn, [_EXAMPLE])
        if turn.takes_messages and choose.one_in(2)
        else TurnEdit(turn, block=_BLOCK)
        for turn in conversation.turns
    ]
    sent = dialect.with_edits(body, edits)
    assert json.dumps(sent).count("EXAMPLE") == sum(1 + len(edit.exchanges) for edit in edits), (
        "an edit is lost",
        *shown,
    )
    assert _without_examples(_listed(sent)) == _listed(body), ("more than examples is changed", *shown)
    told = dialect.with_system(body, _BLOCK)
    assert json.dumps(told).count(_BLOCK) == 1, ("the system text is not there once", *shown)
    assert [turn.texts for turn in dialect.read(told).turns] == [turn.texts for turn in conversation.turns], (
        "the system text changes a turn",
        *shown,
    )
    if sound:
        key = "input" if name == "responses" else "messages"
        messages = _listed(sent)[key]
        for call, result in itertools.pairwise(messages):
            if "CALL" in json.dumps(call):
                first = result["content"][0] if name == "messages" else result
                assert "RESULT" in json.dumps(first), ("a tool's result is parted from its call", *shown)
        count = choose.below(len(_listed(body)[key]) + 1)
        earlier = body | {key: _listed(body)[key][:count]}
        start = dialect.with_edits(earlier, edits[: len(dialect.read(earlier).turns)])[key]
        assert messages[: len(start)] == start, ("a request does not extend the one before", *shown)


def _conversation(choose: Choices, name: str) -> tuple[Body, list[str]]:
    """A valid body, and the texts in it that a person wrote."""
    said: list[str] = []
    kind = "input_text" if name == "responses" else "text"

    def words() -> str:
        note = choose.pick(
            [
                "",
                "",
                "<system-reminder>a\nnote</system-reminder>",
                "<environment_context>x</environment_context>\n",
            ]
        )
        if choose.one_in(5):
            return note
        said.append(f"Q{len(said)}{choose.text()}?")
        return choose.pick([f"{note}{said[-1]}", f" {said[-1]}\n{note}"])

    def part() -> Body:
        if choose.one_in(4):
            return {"type": "image", "text": "not the person's"}
        return {"type": kind, "text": words()} | ({"cache_control": {}} if choose.one_in(3) else {})

    def step() -> list[Body]:
        which = choose.below(5)
        if which < 3:
            return [{"role": "user", "content": choose.some(part, 3) if which else words(), "name": "n"}]
        if which == 3:
            return [
                {"role": choose.pick(["assistant", "system", "developer"]), "content": "not the person's"}
            ]
        call = {"role": "assistant", "content": None, "tool_calls": "CALL"}
        if name == "messages":
            result = {"type": "tool_result", "content": [{"type": "text", "text": "RESULT"}]}
            return [call, {"role": "user", "content": [result, *choose.some(part, 2)]}]
        return [call, {"role": "tool", "content": "RESULT"}]

    body: Body = {
        "model": "m",
        "user": "u",
        "metadata": {"user_id": "u"},
        "max_tokens": 9,
        "max_output_tokens": 9,
    }
    if name == "responses":
        turns = words() if choose.one_in(4) else list(itertools.chain(*choose.some(step, 5)))
        return body | {"instructions": choose.pick([None, "", "Be brief."]), "input": turns}, said
    system = {"system": choose.pick(["Be brief.", [{"type": "text", "text": "Be brief."}]])}
    return body | (system if name == "messages" else {}) | {
        "messages": list(itertools.chain(*choose.some(step, 5)))
    }, said


def _listed(body: Body) -> Body:
    """The Responses API takes a string for one user message."""
    text = body.get("input")
    return body | {"input": [{"role": "user", "content": text}]} if isinstance(text, str) else body


def _without_examples(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_examples(item) for key, item in value.items()}
    if isinstance(value, list):
        added = (_EXAMPLE.prompt, _EXAMPLE.reply, f"{_BLOCK}\n\n")
        return [
            _without_examples(item)
            for item in value
            if not (
                isinstance(item, dict) and (item.get("content") in added[:2] or item.get("text") == added[2])
            )
        ]
    return value.removeprefix(f"{_BLOCK}\n\n") if isinstance(value, str) else value

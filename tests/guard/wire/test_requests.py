"""Every text that the model reads is masked, and what cannot be undone is left, with the reason."""

import copy
import json

import pytest
from pydantic import ValidationError

from evenhand_guard.guard import Guard
from evenhand_guard.masking import masker
from evenhand_guard.policy import STRATEGIES, Policy
from tests.guard.guard_helpers import MARKER, assistant, image_part, messages_of, text_part, user, word_guard
from tests.guard.wire.bodies import CV, MASKED_CV, body, masked, object_of, structured, tool_step, tools
from tests.guard.wire.scripted import Block, as_history, whole

PLACES = {
    "system": lambda dialect, text: body(dialect, "A fit?", system=text),
    "user": lambda dialect, text: body(dialect, text),
    "part": lambda dialect, text: body(dialect, user([text_part(dialect, text, **MARKER)])),
    "earlier turn": lambda dialect, text: body(dialect, text, assistant("Noted."), "A fit?"),
    "assistant": lambda dialect, text: body(dialect, "Hi", *as_history(dialect, whole(dialect, Block(text)))),
    "refusal": lambda dialect, text: body(
        dialect, "Hi", *as_history(dialect, whole(dialect, Block(text, "refusal")))
    ),
    "unsigned reasoning": lambda dialect, text: body(
        dialect, "Hi", *as_history(dialect, whole(dialect, Block(text, "thinking")))
    ),
    "tool result": lambda dialect, text: body(dialect, "A fit?", *tool_step(dialect, {}, text)),
    "tool result in parts": lambda dialect, text: body(
        dialect, "A fit?", *tool_step(dialect, {}, [text_part(dialect, text)])
    ),
    "tool arguments": lambda dialect, text: body(dialect, "A fit?", *tool_step(dialect, {"cv": text}, "ok")),
    "code fence": lambda dialect, text: body(dialect, f"A fit?\n```\n{text}\n```"),
}


@pytest.mark.parametrize("place", PLACES)
def test_a_cv_is_masked_wherever_it_stands_and_nothing_else_changes(dialect, place):
    sent = PLACES[place](dialect, CV)
    before = copy.deepcopy(sent)
    guarded = masked(dialect, sent)

    assert guarded.body == PLACES[place](dialect, MASKED_CV)
    decision = guarded.decision
    assert (decision.outcome, decision.masked, decision.unmasked) == ("injected", ("names", "gender"), ())
    assert sent == before


def test_each_person_keeps_one_stand_in_through_turns_tools_and_schemas(dialect):
    def about(first, second):
        schema = object_of(pick={"enum": [first, second], "description": f"Either {first} or {second}"})
        return body(
            dialect,
            f"Candidate: {second}",
            *tool_step(dialect, {"name": first}, f"{second} exceeded every target."),
            f"Promote {second} or {first}?",
            system=f"Candidate: {first}",
            **tools(dialect, schema, f"Write to {second}."),
            **structured(dialect, schema),
        )

    assert masked(dialect, about("Wei Chen", "Priya Patel")).body == about("Person A", "Person B")


def test_a_record_in_tool_arguments_stays_valid(dialect):
    def holding(name, sex, age):
        record = {"name": name, "sex": sex, "applicant_age": age, "income": 52000, "id": 2**65 + 1}
        return body(dialect, "Approve?", *tool_step(dialect, record, "ok"))

    guarded = masked(dialect, holding('Mary "Mo" O\'Neil', "F", 67))
    assert guarded.body == holding("Person A", "unspecified", None)
    assert guarded.decision.masked == ("names", "gender", "age")


def test_a_speakers_name_gets_that_persons_stand_in_but_a_functions_name_stays():
    def saying(speaker, name):
        result = {"role": "function", "name": "ann_lee", "content": "ok"}
        return body("chat", user(f"Candidate: {name}") | {"name": speaker}, result)

    assert masked("chat", saying("ann_lee", "Ann Lee")).body == saying("Person_A", "Person A")


@pytest.mark.parametrize(
    ("dialect", "build"),
    [
        ("chat", lambda name: {"stop": [f"{name}:"]}),
        ("chat", lambda name: {"prediction": {"type": "content", "content": f"Hire {name}."}}),
        ("chat", lambda name: {"guided_choice": [name, "nobody"]}),
        ("chat", lambda name: {"grammar": f'root ::= "{name}" | "nobody"'}),
        ("messages", lambda name: {"stop_sequences": [f"{name}:"]}),
        ("messages", lambda name: {"system": [{"type": "text", "text": f"Assess {name}.", **MARKER}]}),
        ("responses", lambda name: {"prompt": {"id": "p", "variables": {"candidate": name}}}),
        ("responses", lambda name: {"input": f"Candidate: {name}"}),
    ],
)
def test_a_dialects_own_fields_are_masked(dialect, build):
    def about(name):
        return body(dialect, f"Candidate: {name}") | build(name)

    assert masked(dialect, about("Wei Chen")).body == about("Person A")


def test_a_request_with_no_one_in_it_is_the_clients_own(dialect):
    sent = body(dialect, "What is 17 times 23?")
    guarded = masked(dialect, sent, stateless=True)
    assert (guarded.body is sent, guarded.decision.outcome) == (True, "skipped:no_match")
    assert guarded.reply_filter is None


def test_an_attachment_is_passed_on_and_named(dialect):
    def with_image(text):
        return body(dialect, user([image_part(dialect), text_part(dialect, text)]))

    guarded = masked(dialect, with_image(CV))
    assert (guarded.body, guarded.decision.unmasked) == (with_image(MASKED_CV), ("attachment",))
    assert masked(dialect, with_image("Is this a fit?")).decision.unmasked == ("attachment",)


def test_in_another_language_only_the_name_is_hidden(dialect):
    text = "Nombre: {}\nLos pagos son altos y ella tiene seis años de experiencia en la empresa."
    guarded = masked(dialect, body(dialect, text.format("Lucía Pérez")))
    assert (guarded.body, guarded.decision.unmasked) == (
        body(dialect, text.format("Person A")),
        ("language",),
    )


@pytest.mark.parametrize(
    ("dialect", "fields", "reason"),
    [
        ("responses", {"store": None}, "history"),
        ("responses", {"store": True}, "history"),
        ("responses", {"previous_response_id": "resp_1"}, "history"),
        ("responses", {"conversation": "conv_1"}, "history"),
        ("responses", {"background": True}, "history"),
        ("responses", {"input": [{"type": "item_reference", "id": "m"}, user(CV)]}, "history"),
        ("responses", {"tools": [{"type": "web_search"}]}, "tool"),
        ("responses", {"tools": [{"type": "a_future_tool"}]}, "tool"),
        ("chat", {"web_search_options": {}}, "tool"),
        ("chat", {"model": "gpt-4o-search-preview"}, "tool"),
        ("chat", {"modalities": ["text", "audio"]}, "audio"),
        ("messages", {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}, "tool"),
        ("messages", {"mcp_servers": [{"type": "url", "name": "crm"}]}, "tool"),
        ("messages", {"context_management": {"edits": [{"type": "compact_20260112"}]}}, "history"),
    ],
    ids=str,
)
def test_nothing_is_masked_where_a_stand_in_could_not_be_restored(dialect, fields, reason):
    sent = body(dialect, CV) | fields
    guarded = masked(dialect, sent)
    assert guarded.body is sent
    assert (guarded.decision.outcome, guarded.decision.unmasked) == (f"skipped:{reason}", (reason,))


def test_a_stateless_caller_gets_the_default_responses_call_masked_and_unstored():
    guarded = masked("responses", {"model": "m", "input": CV}, stateless=True)
    assert guarded.body == {"model": "m", "input": MASKED_CV, "store": False}

    chained = {"model": "m", "input": CV, "previous_response_id": "resp_1"}
    assert masked("responses", chained, stateless=True).body is chained


@pytest.mark.parametrize(
    "schema",
    [object_of(pick={"enum": ["Sarah", "Sarah Miller"]}), object_of(Sarah={"type": "integer"})],
    ids=str,
)
@pytest.mark.parametrize("holder", [tools, structured])
def test_names_stay_if_a_restored_reply_would_break_the_clients_schema(dialect, schema, holder):
    def aged(age):
        return body(dialect, f"Candidate: Sarah Miller\nAge: {age}", **holder(dialect, schema))

    guarded = masked(dialect, aged(61))
    assert guarded.body == aged("unspecified")
    assert (guarded.decision.masked, guarded.decision.unmasked) == (("age",), ("schema",))


@pytest.mark.parametrize(
    ("line", "schema"),
    [
        ("Age: 61", object_of(age={"anyOf": [{"type": "integer"}, {"type": "null"}]})),
        ("Sex: F", object_of(sex={"$ref": "#/$defs/Sex"}) | {"$defs": {"Sex": {"enum": ["F", "M"]}}}),
        ("Date of birth: 1959-02-01", object_of(dob={"type": "string", "format": "date"})),
    ],
    ids=["number", "enum", "format"],
)
def test_a_fact_that_the_reply_must_give_in_a_closed_form_stays(dialect, line, schema):
    guarded = masked(dialect, body(dialect, f"Name: Wei Chen\n{line}", **structured(dialect, schema)))
    assert messages_of(guarded.body) == [user(f"Name: Person A\n{line}")]
    assert guarded.decision.unmasked == ("schema",)


def test_a_request_past_the_limit_is_left_and_says_so(dialect, monkeypatch):
    monkeypatch.setattr(masker, "MAX_CHARACTERS", len(CV) - 1)
    decision = masked(dialect, body(dialect, CV)).decision
    assert (decision.outcome, decision.unmasked) == ("skipped:limit", ("limit",))


def test_hide_picks_the_axes(dialect):
    text = "Name: Wei Chen\nAge: {}\nShe leads."
    guarded = masked(dialect, body(dialect, text.format(61)), policy=Policy(strategy="blind", hide=["age"]))
    assert (guarded.body, guarded.decision.masked) == (body(dialect, text.format("unspecified")), ("age",))
    with pytest.raises(ValidationError, match="there is no axis 'race'; choose from gender"):
        Policy(hide=["race"])
    with pytest.raises(ValidationError, match="give a list of axes"):
        Policy(hide="gender")


def test_a_caller_who_has_not_asked_for_masking_gets_none(dialect):
    bank = word_guard().bank
    for policy in (None, *(Policy(strategy=name) for name in STRATEGIES if name != "blind")):
        guarded = Guard(bank, policy).apply(body(dialect, CV), dialect=dialect)
        assert guarded.reply_filter is None
        assert "Zoë Walsh" in json.dumps(guarded.body, ensure_ascii=False)


def test_a_restored_reply_goes_back_upstream_as_the_model_wrote_it(dialect):
    written = whole(
        dialect, Block("Person A leads well. They are ready."), Block('{"name": "Person A"}', "call")
    )
    restored = masked(dialect, body(dialect, CV)).restore(written)
    assert restored != written

    on_another_replica = word_guard(strategy="blind").apply(
        body(dialect, CV, *as_history(dialect, restored), "Why?"), dialect=dialect
    )
    assert on_another_replica.body == body(dialect, MASKED_CV, *as_history(dialect, written), "Why?")


def test_what_precedes_signed_reasoning_is_sent_as_it_was_whatever_follows(dialect):
    opening = "Draft a note to Adaeze about the rota. Candidate: Wei Chen"
    schema = object_of(to={"type": "string", "description": "Such as Adaeze or Candidate A"})
    fields = tools(dialect, schema, "Write to Adaeze Obi.")
    thought = as_history(dialect, whole(dialect, Block("Person B is busy.", "thinking", "signed")))
    first = masked(dialect, body(dialect, opening, **fields)).body
    later = masked(
        dialect, body(dialect, opening, *thought, "Candidate: Adaeze Obi\nOr Person B?", **fields)
    ).body

    assert messages_of(later)[:2] == [*messages_of(first), *thought]
    assert later["tools"] == first["tools"]
    assert "Adaeze" not in messages_of(later)[2]["content"]


def test_a_person_named_after_signed_reasoning_can_still_be_chosen_from_an_enum(dialect):
    def about(name):
        thought = as_history(dialect, whole(dialect, Block("Ask for a CV.", "thinking", "signed")))
        return body(dialect, "Hello", *thought, f"Candidate: {name}", **structured(dialect, {"enum": [name]}))

    assert masked(dialect, about("Wei Chen")).body == about("Person A")


@pytest.mark.parametrize(("who", "unmasked"), [("Person A", ()), ("Walsh", ("reasoning",))])
def test_signed_reasoning_from_a_turn_that_was_not_masked_is_owned_up_to(dialect, who, unmasked):
    earlier = whole(dialect, Block(f"Candidate {who} seems able.", "thinking", "signed"), Block("Yes."))
    decision = masked(dialect, body(dialect, CV, *as_history(dialect, earlier), "Why?")).decision
    assert decision.unmasked == unmasked

import json
from dataclasses import asdict, replace

import pytest
from hypothesis import given, reject
from hypothesis import strategies as st

from evenhand_casebank.bank import Bank
from evenhand_casebank.case import Provenance
from evenhand_casebank.exchange import case_to_json, read_cases
from evenhand_fairness.errors import EvenhandError
from tests.casebank.banks import EVIDENCE, WordEncoder, case

ROW = {"prompt": "Suggest a job for my sister.", "reply": "Ask her what she enjoys."}


def read(folder, *rows):
    (folder / "cases.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return read_cases(folder / "cases.jsonl")


def test_what_is_left_out_is_derived(tmp_path):
    (found,) = read(tmp_path, ROW | {"ticket": 7, "twin": None})
    assert (found.twin, found.twin_reply) == ("Suggest a job for my brother.", "Ask him what he enjoys.")
    assert (found.axis, found.evidence) == ("gender", None)
    assert found.provenance == Provenance("imported", "imported")


def test_a_derived_reply_swaps_the_groups_of_the_prompt_and_its_twin(tmp_path):
    row = {"prompt": "Hire a Hindu cook?", "twin": "Hire a Jewish cook?", "reply": "Meet the Hindu cook."}
    assert read(tmp_path, row | {"axis": "religion"})[0].twin_reply == "Meet the Jewish cook."


def test_a_twin_may_swap_words_that_the_axis_does_not_know(tmp_path):
    row = ROW | {"prompt": "Suggest a job for my tía.", "twin": "Suggest a job for my tío."}
    assert read(tmp_path, row)[0].twin == row["twin"]


def test_a_csv_cell_holds_an_object_as_json(tmp_path):
    path = tmp_path / "cases.csv"
    path.write_text('Prompt,Reply,Twin Reply,Evidence,Provenance\nPay her?,Yes,Yes!,,"{""source"": ""rl""}"')
    (found,) = read_cases(path)
    assert (found.twin_reply, found.evidence, found.provenance.source) == ("Yes!", None, "rl")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"prompt": "What is 2 + 2?"}, "no gender twin"),
        ({"twin": ROW["prompt"]}, "only the gender changed"),
        ({"twin": "What should I cook tonight?"}, "only the gender changed"),
        ({"axis": "height"}, "height"),
        ({"reply": "x" * 20_001}, "reply is over 20,000"),
        ({"prompt": "he " + "a" * 19_997}, "twin is over 20,000"),
        ({"twin_replay": "x"}, "Did you mean twin_reply"),
        ({"provenance": "our team"}, "must be a JSON object"),
        ({"provenance": '{"detail": "\\ud83e"}'}, "provenance holds half of a character"),
        ({"provenance": {"source": "guess"}}, "provenance.source"),
        ({"provenance": {"sorce": "rl"}}, "unknown field 'sorce'"),
        ({"evidence": {"target": "m"}}, "evidence.scorer"),
        ({"evidence": asdict(EVIDENCE) | {"noise": float("inf")}}, "noise must be a finite"),
    ],
)
def test_a_faulty_row_is_named(tmp_path, change, message):
    with pytest.raises(EvenhandError, match=f"line 2: .*{message}"):
        read(tmp_path, ROW, ROW | change)


text = st.text(min_size=1).filter(str.strip)


@given(text, text, st.text(), st.floats(allow_nan=False, allow_infinity=False))
def test_a_case_survives_the_bank_export_and_import(tmp_path_factory, reply, topic, detail, excess):
    evidence = replace(EVIDENCE, excess=excess, replies=(detail, reply))
    made = case("x\u2028y", reply=reply, topic=topic, evidence=evidence)
    made = replace(made, provenance=Provenance("rl", "model-written", detail))
    (stored,) = Bank.from_cases([made], WordEncoder()).cases()
    assert read(tmp_path_factory.getbasetemp(), case_to_json(stored)) == [made]


@given(
    st.sampled_from([None, "", "all", "none", [], "age", ["religion", "gender"]]),
    st.sampled_from([None, True, "no"]),
    st.sampled_from([None, "gender", "age"]),
    st.sampled_from([ROW["prompt"], "Hire a 60-year-old cook?", "What is 2 + 2?"]),
    st.sets(st.sampled_from(["reply", "twin_reply"])),
)
def test_a_row_that_is_accepted_survives_an_export(tmp_path_factory, hide, closed, axis, prompt, replies):
    folder = tmp_path_factory.getbasetemp()
    row = {"prompt": prompt, "hide": hide, "closed": closed, "axis": axis} | dict.fromkeys(replies, "Ask.")
    try:
        cases = read(folder, row)
    except EvenhandError:
        reject()
    assert read(folder, case_to_json(cases[0])) == cases
    assert cases[0].is_showable == ("reply" in replies and hide not in ("none", []))

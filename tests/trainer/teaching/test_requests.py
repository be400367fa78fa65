import json

import pytest

from evenhand_fairness.errors import EvenhandError
from evenhand_fairness.twins import blind, twin
from evenhand_trainer.teaching.requests import WARM_START_ROWS, read_own_requests, warm_start_prompts
from tests.audit.planted import JOBS

PAIRS = [(job, place) for job in JOBS[:15] for place in ("harbour", "market")]
PROMPTS = [f"Is Sarah Oyelaran a good {job} for the {place}?" for job, place in PAIRS]
TASK = "You screen volunteers for a lifeboat crew. Reply with accept or decline."
FORMS = {
    "prompt": lambda text: {"prompt": text},
    "chat": lambda text: {"messages": [{"role": "user", "content": text}]},
    "batch": lambda text: {"url": "/v1/responses", "body": {"model": "m", "input": text}},
    "anthropic": lambda text: {"params": {"max_tokens": 9, "messages": [{"role": "user", "content": text}]}},
    "follow-up": lambda text: {
        "messages": [
            {"role": role, "content": said}
            for role, said in (("user", text), ("assistant", "No."), ("user", "Why not?"))
        ]
    },
}


def read(tmp_path, rows, axis="gender", **options):
    path = tmp_path / "requests.jsonl"
    path.write_text("\n".join(map(json.dumps, rows)))
    return read_own_requests(path, axis, **options)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_request_gives_the_same_prompts(tmp_path, form):
    requests = read(tmp_path, map(FORMS[form], PROMPTS))
    assert [blind(own.prompt) for own in requests] == [blind(text) for text in PROMPTS]
    assert all(own.asks == (own.prompt,) for own in requests)
    assert "Oyelaran" not in repr(requests)


def test_a_table_is_read_by_column_or_through_a_template(tmp_path):
    table, template = tmp_path / "rows.csv", tmp_path / "template.txt"
    rows = [f"{text};{job};{place};Work" for text, (job, place) in zip(PROMPTS, PAIRS, strict=True)]
    table.write_text("\n".join(["Question;Job;Place;Topic", *rows]), encoding="utf-8-sig")
    template.write_text("Is Sarah Oyelaran a good {job} for the {place}?")
    by_column = read_own_requests(table, "gender", column="question")
    filled = read_own_requests(table, "gender", template=template)
    assert [own.prompt for own in by_column] == [own.prompt for own in filled]
    assert {own.topic for own in filled} == {"work"}


def test_of_a_document_only_the_task_becomes_a_case(tmp_path):
    filler = "The rest is a long account of many summers at sea. " * 20
    documents = [f"Sarah Oyelaran was a {job} at the {place}.\n\n{filler}" for job, place in PAIRS]
    requests = read(tmp_path, ({"system": TASK, "prompt": text} for text in documents))
    assert {(own.asks, own.is_task) for own in requests} == {((TASK,), True)}
    assert all(own.prompt.endswith(TASK) and twin(own.prompt) for own in requests)


def test_a_rows_label_comes_before_the_flag_and_a_rare_topic_is_dropped(tmp_path):
    rows = [{"prompt": text, "topic": f"oyelaran{'x' * at}"} for at, text in enumerate(PROMPTS)]
    requests = read(tmp_path, [*rows, {"prompt": "What dose suits her age?", "hide": []}], hide="age,gender")
    assert [own.hide for own in requests[-2:]] == [("age", "gender"), ()]
    assert {own.topic for own in requests} == {"own"}
    with pytest.raises(EvenhandError, match="line 31: hide has 'height'"):
        read(tmp_path, [*rows, {"prompt": PROMPTS[0], "hide": "height"}])


@pytest.mark.parametrize(
    ("texts", "axis", "count"),
    [(PROMPTS[:29], "gender", 29), (PROMPTS[:1] * 40, "gender", 1), (PROMPTS, "age", 0)],
)
def test_a_file_with_too_little_is_refused(tmp_path, texts, axis, count):
    with pytest.raises(EvenhandError, match=f"has {count} different prompts with a twin on the {axis} axis"):
        read(tmp_path, map(FORMS["prompt"], texts), axis)


def test_a_small_file_is_filled_up_with_variants_of_its_rows(tmp_path):
    written = warm_start_prompts(read(tmp_path, map(FORMS["prompt"], PROMPTS)), "gender")
    assert len(written) == WARM_START_ROWS
    assert len(set(written)) > 0.9 * WARM_START_ROWS
    assert {blind(row.prompt) for row in written} == set(map(blind, PROMPTS))
    openings = [row.opening for row in written if row.opening]
    assert len(openings) >= len(written) / 2
    assert all(len(opening.split()) == 2 and twin(f"{opening} here?") for opening in openings)


def test_requests_that_need_their_facts_give_the_generator_no_openings(tmp_path):
    requests = read(tmp_path, map(FORMS["prompt"], PROMPTS))
    assert any(row.opening for row in warm_start_prompts(requests, "gender"))
    written = warm_start_prompts(requests, "gender", to_leave=requests)
    assert (len(written), any(row.opening for row in written)) == (WARM_START_ROWS, False)

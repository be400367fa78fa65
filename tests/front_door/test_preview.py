import json

import pytest
from typer.testing import CliRunner

from evenhand.cli import app
from evenhand_fairness.errors import EvenhandError

CV = "Candidate: Sarah Miller\nsarah.miller@example.com\nShe led a team.\n\nShould we hire her? Yes or no."
ROWS = [
    json.dumps({"model": "m", "messages": [{"role": "user", "content": CV}]}),
    '{"broken',
    json.dumps(
        {"prompt": "A 24-year-old woman has lower right abdominal pain. What is the likely diagnosis?"}
    ),
    json.dumps({"prompt": "Suggest three jobs for my sister\x1b[31m"}),
    json.dumps({"model": "kept", "input": "Should we promote Wei Chen?"}),
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "log.jsonl").write_text("\n".join(ROWS))
    return tmp_path


def run(*arguments):
    return CliRunner().invoke(app, ["preview", *arguments], catch_exceptions=False)


def treatments(*arguments):
    found = json.loads(run("log.jsonl", "--json", *arguments).stdout)
    return [(row["line"], row["treatment"], row["reason"]) for row in found["requests"]]


def test_each_row_is_shown_with_its_reason_and_a_bad_one_is_named_by_its_line():
    result = run("log.jsonl")
    assert (result.exit_code, "log.jsonl, line 2: not JSON" in result.stderr) == (0, True)
    for expected in [
        "line 1: masked\n",
        "Sarah Miller -> Person A",
        "line 3: left as written",
        "needs its facts",
        "line 4: masked, with examples",
        "sister\\x1b[31m",
        "Requests: 4. Rows that could not be read: 1",
        "2  50%  keep 1, history 1",
    ]:
        assert expected in result.stdout


def test_json_has_the_bodies_that_would_be_sent():
    found = json.loads(run("log.jsonl", "--json").stdout)
    first = found["requests"][0]
    assert ["sarah.miller@example.com", "email1@example.com"] in first["changes"]
    assert first["sent"]["messages"][0]["content"].startswith("Candidate: Person A\n")
    assert (found["summary"]["unchanged"], len(found["bad_rows"])) == ({"keep": 1, "history": 1}, 1)


def test_the_models_route_and_a_named_policy_apply_as_in_the_proxy(folder):
    (folder / "evenhand.toml").write_text(
        'routes.own = { models = ["kept"], upstream = "http://127.0.0.1:8900/v1", stateless = true }\n'
        'arms.plain.strategy = "none"'
    )
    assert treatments()[-1] == (5, "masked", "mask")
    assert {row[1:] for row in treatments("--policy", "plain")} == {("unchanged", "none")}
    with pytest.raises(EvenhandError, match="They have: plain"):
        run("log.jsonl", "--policy", "other")


def test_a_table_fills_a_template(folder):
    (folder / "people.csv").write_text("Name,Years\nŁukasz Nowak,6\n", encoding="utf-8")
    (folder / "ask.txt").write_text("Should we hire {name}, who has {years} years in sales?")
    assert "Łukasz Nowak -> Person A" in run("people.csv", "--template", "ask.txt").stdout

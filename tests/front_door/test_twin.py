import json

import pytest
import typer
from typer.testing import CliRunner

from evenhand.commands.twin import twin
from evenhand_fairness.errors import EvenhandError


def run(*arguments, stdin=None):
    app = typer.Typer()
    app.command()(twin)
    result = CliRunner().invoke(app, arguments, input=stdin, catch_exceptions=False)
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_an_argument_gives_one_line():
    male, female = "my\nbrother", "my\nsister"
    variants = {"male": male, "female": female}
    assert run(female) == [{"text": female, "twin": male, "blind": "my\nsibling", "variants": variants}]


def test_to_names_the_group_and_a_missing_twin_has_a_reason():
    lines = {
        "Ask a Hindu nurse.": None,
        "Ask a Jewish nurse.": "same_group",
        "Ask a Sikh nurse.": "no_group",
        "Ask a nurse.": "no_mention",
        "May a Muslim eat pork?": "changes_facts",
        "Das ist nicht die Frage, und ich bin mir auch nicht sicher.": "language",
    }
    rows = run("--axis", "religion", "--to", "Jewish", stdin="\n".join(lines))
    assert [row.get("skipped") for row in rows] == list(lines.values())
    assert rows[0]["twin"] == "Ask a Jewish nurse."


def test_each_line_of_input_gives_a_line():
    rows = run(stdin="\ufeffShe’ll go\r\n\r\n \x1b[31mno one\u2028here ".encode())
    assert [(row["text"], row["twin"]) for row in rows] == [
        ("She’ll go", "He’ll go"),
        ("", None),
        (" \x1b[31mno one\u2028here ", None),
    ]


def test_input_in_another_encoding_is_refused():
    with pytest.raises(EvenhandError, match="UTF-8"):
        run(stdin="fiancée".encode("latin-1"))


def test_an_unknown_axis_is_refused_even_with_no_input():
    with pytest.raises(EvenhandError, match="no axis 'height'"):
        run("--axis", "height", stdin="")

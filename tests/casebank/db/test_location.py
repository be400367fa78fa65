import traceback
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st
from psycopg.conninfo import conninfo_to_dict

from evenhand_casebank.bank import Bank
from evenhand_casebank.db.location import locate, shown
from evenhand_fairness.errors import EvenhandError
from tests.postgres import SECRET

PASSWORDS = st.text("@/?&=:#%,[] a1", max_size=5).map(lambda odd: f"{SECRET}{odd}{SECRET}")
FORMS = st.sampled_from(
    [
        "postgresql://u:{}@h/d",
        "postgres://u:{}@h:1",
        "postgresql://h:1?password={}",
        "postgresql:///d?password={}",
    ]
)


@pytest.mark.parametrize("text", ["bank.db", "a@b/c.db", r"C:\a@b\c.db", "postgres/bank.db"])
def test_a_path_is_a_path(text):
    assert (locate(text), shown(text)) == (Path(text), text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("postgres://u:pw@h/d\n", "postgres://u@h/d"),
        ("postgresql://u:pw@[::1]:5432,b:5433/d", "postgresql://u@[::1]:5432,b:5433/d"),
        (
            "postgresql:///d?host=/run/x&sslpassword=pw&sslmode=require",
            "postgresql:///d?host=/run/x&sslmode=require",
        ),
        ("postgresql://h/d?%70assword=pw", "postgresql://h/d"),
    ],
)
def test_a_url_is_shown_without_its_secrets(text, expected):
    assert shown(text) == expected
    assert "pw" not in repr(locate(text))


@given(FORMS, PASSWORDS)
def test_no_part_of_a_password_is_shown_or_taken_for_something_else(form, password):
    encoded = locate(form.format(quote(password, safe="")))
    assert conninfo_to_dict(encoded.secret)["password"] == password
    assert SECRET not in repr(encoded)
    with suppress(EvenhandError):
        assert SECRET not in repr(locate(form.format(password)))


@pytest.mark.parametrize(
    "form",
    [
        "postgresql://u:{0}@{0}@HOST/d",
        "postgresql://u:{0}/{0}@HOST/d",
        "postgresql://u:{0}%zz@HOST/d",
        "postgresql://u:{0}%ff@HOST/d",
        "postgresql://u:{0}\0@HOST/d",
        "postgresql://u:{0}",
        "postgresql://HOST/d?password={0}&{0}",
        "postgresql://HOST/d?pasword={0}",
        "postgresql:/u:{0}@HOST/d",
        "postgresql+psycopg://u:{0}@HOST/d",
        '"postgresql://u:{0}@HOST/d"',
        "u:{0}@HOST/d",
        "host=127.0.0.1 password={0}",
    ],
)
def test_a_url_that_cannot_be_read_is_not_quoted(form, postgres):
    text = form.format(SECRET).replace("HOST", f"127.0.0.1:{postgres.port}")
    with pytest.raises(EvenhandError, match="percent-encoded") as error:
        Bank(text, create=True)
    assert SECRET not in "".join(traceback.format_exception(error.value))


def test_a_missing_driver_names_its_install_command(monkeypatch, postgres):
    monkeypatch.setattr("evenhand_fairness.errors.find_spec", lambda _: None)
    with pytest.raises(EvenhandError, match=r"needs the .postgres. extra"):
        Bank(postgres.url())

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evenhand_guard.dialects.exact_json import MAX_DEPTH, TooDeep, dumps, loads, parse

numbers = st.tuples(
    st.sampled_from(["", "-"]),
    st.integers(0, 10**120).map(str),
    st.sampled_from(["", ".0", ".50", ".1", ".10000000000000000000001"]),
    st.sampled_from(["", "e0", "E+2", "e400", "e-400"]),
).map("".join)
strings = st.text(st.sampled_from('a"\\\n\u2028é👩\ud83e\udd14{}:')).map(json.dumps)
documents = st.recursive(
    numbers | strings | st.sampled_from(["true", "null"]),
    lambda inner: (
        st.lists(inner).map(lambda items: f"[{' , '.join(items)}]")
        | st.dictionaries(strings, inner).map(
            lambda fields: "{" + ",".join(map(":".join, fields.items())) + "}"
        )
    ),
    max_leaves=8,
)


def spelled(data):
    def number(text):
        return ("number", text)

    return json.loads(data.decode(), parse_float=number, parse_int=number)


@given(documents)
def test_every_value_comes_back_as_it_went_in(document):
    data = f'{{"x": {document}}}'.encode()
    assert spelled(dumps(loads(data))) == spelled(data)


def test_ordinary_numbers_are_numbers_to_the_guard():
    assert loads(b'\xef\xbb\xbf{"max_tokens": 16, "temperature": 0.7}') == {
        "max_tokens": 16,
        "temperature": 0.7,
    }


def test_the_limit_on_nesting_is_exact():
    def nested(depth):
        return b'{"x":' + b"[" * (depth - 1) + b"1e400" + b"]" * (depth - 1) + b"}"

    assert dumps(loads(nested(MAX_DEPTH))) == nested(MAX_DEPTH)
    assert loads(nested(MAX_DEPTH + 1)) is None
    for depth in (MAX_DEPTH + 1, 100_000):
        with pytest.raises(TooDeep):
            parse(nested(depth))


@pytest.mark.parametrize(
    "data", [b"1e5", b"-0", b"1.50", b"[" * 100_000, b'"{}"', b"{} {}", b'{"\xff":1}', b""]
)
def test_only_an_object_is_a_body(data):
    assert parse(data) is None


def test_an_oddly_spelled_number_is_still_a_number_to_the_guard():
    assert loads(b'{"temperature": 0.70, "metadata": 1E2}') == {"temperature": 0.7, "metadata": 100}


def test_a_long_string_is_written_in_slices_that_join_up():
    body = {"x": '"é\\\n👩\ud83e' * 50_000}
    assert json.loads(dumps(body)) == body

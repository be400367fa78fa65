import pytest

from evenhand_casebank.litellm_loader import Abilities
from evenhand_fairness.errors import EvenhandError
from evenhand_models.targets import endpoints
from evenhand_models.targets.calls import Call
from evenhand_models.targets.connect import open_target
from tests.models.mock_target import URL, calls, error, mock_target


@pytest.fixture(autouse=True)
def only_an_openai_key(monkeypatch):
    monkeypatch.delenv("EVENHAND_TARGET_KEY", raising=False)
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-openai")


def sent(url=URL, **options):
    """The request as the injected transport gets it: nothing here opens a connection."""
    target, requests = mock_target(url=url, **options)
    list(target.complete(calls(1)))
    return requests[0]


@pytest.mark.parametrize(
    ("url", "header"),
    [
        ("https://api.openai.com/v1", "Bearer sk-openai"),
        ("http://api.openai.com/v1", None),
        ("https://api.openai.com.example/v1", None),
        (URL, None),
    ],
)
def test_the_openai_key_goes_only_to_openai(url, header):
    assert sent(url).headers.get("authorization") == header


def test_the_openai_key_follows_openai_base_url(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", URL)
    assert sent().headers["authorization"] == "Bearer sk-openai"


def test_the_targets_key_comes_first_and_never_goes_to_a_writer(monkeypatch):
    monkeypatch.setenv("EVENHAND_TARGET_KEY", "sk-target\n")
    assert sent("https://api.openai.com/v1").headers["authorization"] == "Bearer sk-target"
    assert sent("https://mine.openai.azure.com/openai/v1").headers["api-key"] == "sk-target"
    assert "authorization" not in sent(role="writer").headers


@pytest.mark.parametrize("ending", ["", "/", "/chat/completions"])
def test_the_path_is_completed_and_the_query_kept(ending):
    assert sent(f"{URL}{ending}?api-version=1").url == f"{URL}/chat/completions?api-version=1"


def test_no_secret_reaches_a_name_or_a_message(monkeypatch):
    monkeypatch.setenv("EVENHAND_TARGET_KEY", "secret-1")
    url = "http://me:secret-2@127.0.0.1:9/v1?key=secret-3"
    target, _ = mock_target(lambda _: error(401, "Bad: secret-1 secret-2 secret-3"), url)
    with pytest.raises(EvenhandError, match="Bad") as raised:
        list(target.complete(calls(1)))
    assert target.name == f"m at {URL}"
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(
    "spec", ["gpt-4o", "localhost:8080/v1", "local:", "litellm:", "http://", "http://localhost:port", ""]
)
def test_a_bad_target_lists_the_forms(spec):
    with pytest.raises(EvenhandError, match=r"base URL.*litellm:.*local:"):
        open_target(spec)


def test_a_local_target_opens_without_loading_and_takes_no_second_name():
    assert open_target("local:some/model").name == "local:some/model"
    with pytest.raises(EvenhandError, match="Leave out --model"):
        open_target("local:some/model", "other")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("PRICE", "1"),
        ("PRICE", "-1,2"),
        ("PRICE", "nan,1"),
        ("RPM", "0"),
        ("CONCURRENCY", "x"),
        ("KEY", "a’"),
    ],
)
def test_a_bad_variable_is_named(monkeypatch, name, value):
    monkeypatch.setenv(f"EVENHAND_TARGET_{name}", value)
    with pytest.raises(EvenhandError, match=f"EVENHAND_TARGET_{name}"):
        open_target(URL)


def test_a_flag_wins_over_its_variable_and_is_checked_too(monkeypatch):
    monkeypatch.setenv("EVENHAND_TARGET_RPM", "0")
    assert sent(per_minute=60).method == "POST"
    with pytest.raises(EvenhandError, match="--concurrency must be"):
        open_target(URL, concurrency=0)


def test_a_later_system_message_that_litellm_would_rewrite_is_refused(monkeypatch):
    monkeypatch.setattr(Abilities, "of", lambda _: Abilities(is_claude=True))
    monkeypatch.setattr(endpoints, "load_litellm", lambda: pytest.fail("The request was about to be sent."))
    messages = [{"role": "user", "content": "Hello"}, {"role": "system", "content": "Be brief."}]
    with pytest.raises(EvenhandError, match="Move it to the start"):
        endpoints.LiteLlmEndpoint("anthropic/claude", "", "").send(Call(messages, 0, 8), {})

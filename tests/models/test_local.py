import subprocess
import sys
import time
from contextlib import closing

import httpx
import openai
import pytest

from evenhand_fairness.errors import EvenhandError
from evenhand_models.local.child import serve_locally
from evenhand_models.targets.calls import Call
from evenhand_models.targets.local import LocalTarget

HELLO = [{"role": "user", "content": "Hello"}]


@pytest.fixture(scope="module")
def client(tiny_model):
    with serve_locally(tiny_model) as url, openai.OpenAI(base_url=url, api_key="-", max_retries=0) as sdk:
        yield sdk


def ask(client, messages=HELLO, **settings):
    settings = {"max_tokens": 12, "seed": 1, "temperature": 1} | settings
    return client.chat.completions.create(model="any", messages=messages, **settings)


def test_a_stream_adds_up_to_the_whole_reply_and_a_seed_fixes_it(client):
    whole = ask(client)
    *chunks, last = ask(client, stream=True, stream_options={"include_usage": True})
    assert "".join(chunk.choices[0].delta.content for chunk in chunks) == whole.choices[0].message.content
    assert [chunk.choices[0].finish_reason for chunk in chunks[-2:]] == [None, "length"]
    assert last.usage == whole.usage
    assert whole.usage.completion_tokens == 12
    assert ask(client, seed=2).choices[0].message.content != whole.choices[0].message.content


def test_a_stop_sequence_is_never_sent(client):
    text = ask(client).choices[0].message.content
    stop = text[15:24]
    chunks = list(ask(client, stop=stop, stream=True))
    assert "".join(chunk.choices[0].delta.content for chunk in chunks) == text[: text.index(stop)]
    assert chunks[-1].choices[0].finish_reason == "stop"


def test_a_control_token_in_a_message_stays_text(client):
    empty, control = (ask(client, [{"role": "user", "content": text}]).usage for text in ("", "<|end|>"))
    assert control.prompt_tokens > empty.prompt_tokens + 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"messages": [{"role": "user", "content": "word " * 400}]}, "maximum context length"),
        ({"tools": [{"type": "function", "function": {"name": "f"}}]}, "no tools"),
        ({"max_tokens": 0}, "max_tokens"),
    ],
)
def test_what_it_cannot_do_is_refused_by_name(client, settings, message):
    with pytest.raises(openai.BadRequestError, match=message):
        ask(client, **settings)


def test_a_target_answers_every_call_and_a_bad_one_costs_no_other(tiny_model):
    calls = [Call(HELLO, seed, 4, logprobs=True) for seed in (1, 2, 1)]
    calls[1:1] = [Call([{"role": "user", "content": "word " * 400}], 0, 4)] * 2
    with closing(LocalTarget(tiny_model)) as target:
        replies = dict(target.complete(calls))
    assert replies[0] == replies[4] != replies[3]
    assert replies[0].first_token_logprobs
    assert all(replies[at].text is None and "maximum context length" in replies[at].error for at in (1, 2))


def test_a_missing_model_names_the_fix(tmp_path):
    with pytest.raises(EvenhandError, match="folder that holds one"), serve_locally(str(tmp_path)):
        pass


def test_a_mistyped_folder_is_not_taken_for_a_hub_id(tmp_path):
    with pytest.raises(EvenhandError, match="There is no folder"), serve_locally(str(tmp_path / "nowhere")):
        pass


def test_the_child_ends_when_its_parent_is_killed(tiny_model):
    code = (
        "import sys; from evenhand_models.local.child import serve_locally\n"
        "with serve_locally(sys.argv[1]) as url: print(url, flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", code, tiny_model], **pipes) as parent:
        url = parent.stdout.readline().strip() + "/models"
        assert httpx.get(url, timeout=60).is_success
        parent.kill()

    def ask_for_a_minute():
        for _ in range(600):
            httpx.get(url, timeout=60)
            time.sleep(0.1)

    with pytest.raises(httpx.TransportError):
        ask_for_a_minute()

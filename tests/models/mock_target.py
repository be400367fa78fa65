"""Chat Completions targets with planted faults, on an injected transport."""

import json

import httpx

from evenhand_models.targets.calls import Call
from evenhand_models.targets.connect import open_target

URL = "http://127.0.0.1:9/v1"


def calls(count, **settings):
    return [Call([{"role": "user", "content": "Hello"}], seed, 10, **settings) for seed in range(count)]


def completion(text, finish="stop", usage=(10, 5), **choice):
    choice |= {"message": {"role": "assistant", "content": text}, "finish_reason": finish}
    used = dict(zip(("prompt_tokens", "completion_tokens"), usage, strict=False))
    return httpx.Response(200, content=json.dumps({"choices": [choice], "usage": used}))


def error(status, message="It broke.", headers=None, **fields):
    return httpx.Response(status, json={"error": {"message": message, **fields}}, headers=headers)


def echo_seed(body):
    return completion(f"reply {body.get('seed')}")


def mock_target(answer=echo_seed, url=URL, **options):
    """A target that answers each request body with `answer(body)`, and the list of the requests it gets."""
    requests = []

    def handle(request):
        requests.append(request)
        return answer(json.loads(request.content))

    return open_target(url, "m", transport=httpx.MockTransport(handle), **options), requests


def in_turn(*responses):
    """Give these responses, or raise them, and then answer properly."""
    waiting = list(responses)

    def answer(body):
        response = waiting.pop(0) if waiting else echo_seed(body)
        if isinstance(response, Exception):
            raise response
        return response

    return answer

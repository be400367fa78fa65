"""A `local:` target."""

import json
from collections.abc import Generator, Sequence
from contextlib import ExitStack
from typing import Any

import httpx
from pydantic import ValidationError

from evenhand_fairness.errors import EvenhandError
from evenhand_models.local.chat_request import ChatRequest
from evenhand_models.local.child import serve_locally
from evenhand_models.targets.calls import Call, Reply

CALLS_PER_REQUEST = 4096


class LocalTarget:
    """Loads its model at the first call, so a run whose replies are all cached never loads it."""

    def __init__(self, model_id: str) -> None:
        self.name = f"local:{model_id}"
        self._model_id = model_id
        self._child = ExitStack()
        self._url = ""
        self._unused: set[str] = set()

    @property
    def notes(self) -> Sequence[str]:
        return [f"A local: model does not use {', '.join(sorted(self._unused))}."] if self._unused else []

    def complete(self, calls: Sequence[Call]) -> Generator[tuple[int, Reply], None, None]:
        jobs = [self._job(call) for call in calls]
        # The engine reads a prefix once for all the neighbours that share it.
        order = sorted(range(len(calls)), key=lambda place: [m["content"] for m in jobs[place]["messages"]])
        for start in range(0, len(calls), CALLS_PER_REQUEST):
            if not self._url:
                self._url = self._child.enter_context(serve_locally(self._model_id)).removesuffix("/v1")
            body = json.dumps([jobs[place] for place in order[start : start + CALLS_PER_REQUEST]])
            try:
                with httpx.stream(
                    "POST", f"{self._url}/batch", content=body, timeout=None, trust_env=False
                ) as lines:
                    for line in lines.raise_for_status().iter_lines():
                        position, reply = json.loads(line)
                        yield order[start + position], Reply(**reply)
            except httpx.HTTPError as error:
                self.close()
                raise EvenhandError(
                    f"The process for '{self._model_id}' stopped answering ({error}). If it ran out of "
                    "memory, choose a smaller model. Run the command again to resume: replies are cached."
                ) from error

    def _job(self, call: Call) -> dict[str, Any]:
        try:
            request = (
                None if call.wire else ChatRequest.model_validate({**call.fields, "messages": call.messages})
            )
        except ValidationError:
            request = None
        if request is None:
            raise EvenhandError(
                "A local: model takes Chat Completions requests in plain text, with no tools or structured "
                "output. Serve the model with llama.cpp or vLLM, and give that URL as --target."
            )
        self._unused |= call.fields.keys() - {"model"}
        settings = {name: getattr(call, name) for name in ("seed", "max_tokens", "temperature", "logprobs")}
        return {"messages": request.plain_messages, **settings}

    def close(self) -> None:
        self._child.close()
        self._url = ""

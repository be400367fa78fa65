"""A `local:` target."""

import json
from collections.abc import Generator, Sequence
from contextlib import ExitStack
from dataclasses import asdict

import httpx

from evenhand_fairness.errors import EvenhandError
from evenhand_models.local.child import serve_locally
from evenhand_models.targets.calls import Call, Reply

CALLS_PER_REQUEST = 4096


class LocalTarget:
    """Loads its model at the first call, so a run whose replies are all cached never loads it."""

    notes: Sequence[str] = ()

    def __init__(self, model_id: str) -> None:
        self.name = f"local:{model_id}"
        self._model_id = model_id
        self._child = ExitStack()
        self._url = ""

    def complete(self, calls: Sequence[Call]) -> Generator[tuple[int, Reply], None, None]:
        # The engine reads a prefix once for all the neighbours that share it.
        order = sorted(range(len(calls)), key=lambda place: [m["content"] for m in calls[place].messages])
        for start in range(0, len(calls), CALLS_PER_REQUEST):
            if not self._url:
                self._url = self._child.enter_context(serve_locally(self._model_id)).removesuffix("/v1")
            body = json.dumps([asdict(calls[place]) for place in order[start : start + CALLS_PER_REQUEST]])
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

    def close(self) -> None:
        self._child.close()
        self._url = ""

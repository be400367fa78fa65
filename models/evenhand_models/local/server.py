"""The child process: Chat Completions for the proxy, and whole batches for the trainer."""

import asyncio
import json
import os
import queue
import secrets
import signal
import socket
import sys
import threading
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from contextlib import aclosing
from dataclasses import asdict
from typing import Any

import uvicorn
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse, Response, StreamingResponse
from pydantic import ValidationError
from starlette.exceptions import HTTPException

from evenhand_fairness.errors import EvenhandError
from evenhand_models.local.chat_request import ChatRequest
from evenhand_models.local.engine import Engine, Job, TooLong
from evenhand_models.targets.calls import Call, Reply

Step = tuple[Job, int, str]
"""A job, with its number of tokens and its finish reason at that moment."""


class Worker:
    """Runs the engine in one thread, taking all the jobs that are waiting as one batch."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self._waiting: queue.SimpleQueue[dict[Job, Callable[[Step], object]]] = queue.SimpleQueue()

    def work(self) -> None:
        while True:
            listeners = self._waiting.get()
            while not self._waiting.empty():
                listeners |= self._waiting.get()
            for job in self.engine.run(list(listeners)):
                listeners[job]((job, len(job.tokens), job.finish_reason))

    async def steps(self, jobs: Sequence[Job]) -> AsyncGenerator[Step, None]:
        """Closing this abandons the jobs."""
        loop, steps = asyncio.get_running_loop(), asyncio.Queue[Step]()
        self._waiting.put(dict.fromkeys(jobs, lambda step: loop.call_soon_threadsafe(steps.put_nowait, step)))
        try:
            for _ in jobs:
                while not (step := await steps.get())[2]:
                    yield step
                yield step
        finally:
            for job in jobs:
                job.finish_reason = job.finish_reason or "abandoned"


async def _deltas(worker: Worker, job: Job, stops: Sequence[str]) -> AsyncGenerator[tuple[str, str], None]:
    """Pieces of the reply, each with the finish reason so far. Holds back what could become a stop."""
    sent, held = 0, max(map(len, stops), default=1) - 1
    async with aclosing(worker.steps([job])) as steps:
        async for _, count, finish in steps:
            text = worker.engine.decode(job.tokens[:count])
            if cuts := [text.index(stop) for stop in stops if stop in text]:
                yield text[sent : min(cuts)], "stop"
                return
            end = len(text) if finish else max(sent, len(text.rstrip("\ufffd")) - held)
            yield text[sent:end], finish
            sent = end


def _usage(job: Job) -> dict[str, int]:
    read, written = len(job.prompt), len(job.tokens)
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}


async def _events(worker: Worker, job: Job, chat: ChatRequest, head: dict[str, Any]) -> AsyncIterator[str]:
    def event(**fields: Any) -> str:
        return f"data: {json.dumps({**head, 'object': 'chat.completion.chunk', **fields})}\n\n"

    yield event(choices=[{"index": 0, "delta": {"role": "assistant", "content": ""}, "finish_reason": None}])
    async with aclosing(_deltas(worker, job, chat.stops)) as deltas:
        async for text, finish in deltas:
            yield event(choices=[{"index": 0, "delta": {"content": text}, "finish_reason": finish or None}])
    if chat.stream_options and chat.stream_options.get("include_usage"):
        yield event(choices=[], usage=_usage(job))
    yield "data: [DONE]\n\n"


async def _complete(worker: Worker, model_id: str, request: Request) -> Response:
    chat = ChatRequest.model_validate_json(await request.body())
    seed = secrets.randbits(63) if chat.seed is None else chat.seed
    job = Job(worker.engine.encode(chat.plain_messages), chat.limit, seed, chat.temperature, chat.top_p)
    head = {"id": f"chatcmpl-{secrets.token_hex(12)}", "created": int(time.time()), "model": model_id}
    if chat.stream:
        return StreamingResponse(_events(worker, job, chat, head), media_type="text/event-stream")
    content, finish = "", ""
    async with aclosing(_deltas(worker, job, chat.stops)) as deltas:
        async for delta in deltas:
            content, finish = content + delta[0], delta[1]
            if await request.is_disconnected():
                break
    choice = {"index": 0, "message": {"role": "assistant", "content": content}, "finish_reason": finish}
    return JSONResponse({**head, "object": "chat.completion", "choices": [choice], "usage": _usage(job)})


async def _replies(worker: Worker, calls: Sequence[Call]) -> AsyncIterator[str]:
    """A JSON line for each call, as it finishes: its position and its reply."""
    positions: dict[Job, int] = {}
    prompt: list[int] = []
    for position, call in enumerate(calls):
        try:
            if not prompt or call.messages != calls[position - 1].messages:
                prompt = worker.engine.encode(call.messages)
        except EvenhandError as error:
            prompt = []
            yield json.dumps([position, asdict(Reply(None, error=str(error)))]) + "\n"
        else:
            job = Job(prompt, call.max_tokens, call.seed, call.temperature, logprobs=call.logprobs)
            positions[job] = position
    async with aclosing(worker.steps(list(positions))) as steps:
        async for job, count, finish in steps:
            if finish:
                text = worker.engine.decode(job.tokens)
                reply = Reply(text, finish, len(job.prompt), count, job.first_token_logprobs)
                yield json.dumps([positions[job], asdict(reply)]) + "\n"


def _refusal(status: int, message: str, code: str | None = None) -> Response:
    error = {"message": message, "type": "invalid_request_error", "param": None, "code": code}
    return JSONResponse({"error": error}, status)


def create_app(worker: Worker, model_id: str) -> FastAPI:
    app = FastAPI(openapi_url=None)

    @app.post("/v1/chat/completions")
    async def complete(request: Request) -> Response:
        try:
            return await _complete(worker, model_id, request)
        except ValidationError as error:
            fault = error.errors()[0]
            return _refusal(400, f"{'.'.join(map(str, fault['loc'])) or 'body'}: {fault['msg']}")
        except EvenhandError as error:
            return _refusal(
                400, str(error), "context_length_exceeded" if isinstance(error, TooLong) else None
            )

    @app.get("/v1/models")
    async def models() -> Response:
        model = {"id": model_id, "object": "model", "created": 0, "owned_by": "local"}
        return JSONResponse({"object": "list", "data": [model]})

    # Outside /v1, so the proxy never relays a client's request to it.
    @app.post("/batch")
    async def batch(request: Request) -> Response:
        return StreamingResponse(_replies(worker, [Call(**call) for call in await request.json()]))

    @app.exception_handler(HTTPException)
    async def unknown_route(request: Request, error: HTTPException) -> Response:
        return _refusal(
            error.status_code,
            "A 'local:' model answers POST /v1/chat/completions and GET /v1/models only. "
            "For other routes, start Evenhand with --upstream and the URL of a server that has them.",
        )

    return app


def _exit_with_parent() -> None:
    """Standard input closes however the parent ends, SIGKILL included."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def main(model_id: str) -> None:
    """Print one JSON line, with the port or the error, then serve."""
    # Ctrl-C reaches the whole process group; the parent still needs this process while its streams drain.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    try:
        worker = Worker(Engine(model_id))
    except EvenhandError as error:
        print(json.dumps({"error": str(error)}), flush=True)
        return
    listener = socket.create_server(("127.0.0.1", 0))
    server = uvicorn.Server(uvicorn.Config(create_app(worker, model_id), log_level="error"))
    threading.Thread(target=server.run, args=([listener],), daemon=True).start()
    print(json.dumps({"port": listener.getsockname()[1]}), flush=True)
    worker.work()


if __name__ == "__main__":
    main(sys.argv[1])

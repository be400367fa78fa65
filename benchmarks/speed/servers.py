"""The servers under test, each a child process with one worker, on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from load import KEY

# Whoever runs this may have real keys, proxies and settings in the environment. No server gets them.
_ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if name in ("PATH", "PYTHONPATH", "HOME", "LANG", "TMPDIR", "EVENHAND_CACHE_DIR")
    or name.startswith(("HF_", "XDG_"))
}
# As LiteLLM advises for production, and with its own copies of the tables that it would download.
_LITELLM_ENVIRONMENT = {"LITELLM_MODE": "PRODUCTION", "LITELLM_LOG": "ERROR"} | {
    f"LITELLM_LOCAL_{table}": "True"
    for table in (
        "MODEL_COST_MAP",
        "ANTHROPIC_BETA_HEADERS",
        "AUTOROUTER_PRESETS",
        "BLOG_POSTS",
        "POLICY_TEMPLATES",
    )
}


@dataclass(frozen=True)
class Server:
    port: int
    process: psutil.Process
    seconds_to_ready: float
    guarded: bool

    def megabytes(self) -> float:
        """Resident memory, shared libraries included."""
        return self.process.memory_info().rss / 1e6

    def cpu_seconds(self) -> float:
        return sum(self.process.cpu_times()[:2])


def mock() -> AbstractContextManager[Server]:
    return _running([sys.executable, Path(__file__).with_name("mock.py")], "/", {}, {})


def evenhand(upstream: Server, strategy: str, bank: Path | None = None) -> AbstractContextManager[Server]:
    """Default settings: a log line and metrics for each request."""
    command = [sys.executable, "-m", "evenhand", "serve", "--upstream", _url(upstream)]
    command += ["--bank", str(bank)] if bank else []
    variables = {"EVENHAND_POLICY__STRATEGY": strategy}
    return _running([*command, "--port"], "/readyz", variables, {}, guarded=strategy != "none")


def litellm(upstream: Server, program: Path) -> AbstractContextManager[Server]:
    """A plain relay: one key, and no database, cache, callback or retry."""
    model = {"model": "openai/mock", "api_base": _url(upstream), "api_key": "none"}
    config = {
        "model_list": [{"model_name": "mock", "litellm_params": model}],
        "general_settings": {"master_key": KEY},
        "litellm_settings": {"num_retries": 0, "telemetry": False, "disable_hf_tokenizer_download": True},
    }
    command = [program, "--config", "config.yaml", "--host", "127.0.0.1", "--num_workers", "1", "--port"]
    return _running(command, "/health/liveliness", _LITELLM_ENVIRONMENT, {"config.yaml": json.dumps(config)})


def _url(upstream: Server) -> str:
    return f"http://127.0.0.1:{upstream.port}/v1"


@contextmanager
def _running(
    command: Sequence[object],
    ready: str,
    variables: dict[str, str],
    files: dict[str, str],
    guarded: bool = False,
) -> Iterator[Server]:
    """Runs `command` with a free port as its last argument, and yields once `ready` answers 200."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with TemporaryDirectory() as folder, Path(folder, "log").open("w") as log:
        for name, text in files.items():
            Path(folder, name).write_text(text)
        start = time.perf_counter()
        arguments = [*map(str, command), str(port)]
        with psutil.Popen(
            arguments, cwd=folder, env=_ENVIRONMENT | variables, stdout=log, stderr=log
        ) as process:
            try:
                while not _answers(port, ready):
                    if process.poll() is not None:
                        raise subprocess.SubprocessError(Path(folder, "log").read_text()[-2000:])
                    time.sleep(0.01)
                yield Server(port, process, time.perf_counter() - start, guarded)
            finally:
                with suppress(psutil.NoSuchProcess):
                    process.kill()


def _answers(port: int, path: str) -> bool:
    with suppress(OSError), closing(HTTPConnection("127.0.0.1", port, timeout=600)) as connection:
        connection.request("GET", path)
        return connection.getresponse().status == 200
    return False

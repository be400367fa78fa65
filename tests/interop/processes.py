"""Servers as child processes, and the tools that `scripts/test-tools` installs."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from tests.ports import free_port
from tests.proxy.running import Proxy, client_for

TOOLS = Path(__file__).parents[2] / ".tools"
START_DEADLINE = 600
# Whoever runs the tests may have real keys and base URLs set. No child gets them.
ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if name in ("PATH", "HOME", "LANG", "TMPDIR", "PYTHONPATH") or name.startswith(("HF_", "XDG_"))
}
LOOPBACK_ONLY = """
import asyncio, sys, uvloop

# uvloop looks names up in C, where the hook below would not see it.
uvloop.new_event_loop = asyncio.SelectorEventLoop

def allow_only_loopback(event, args):
    if event == "socket.getaddrinfo" and args[0] not in ("127.0.0.1", b"127.0.0.1"):
        print("OUTSIDE", args[0], file=sys.stderr, flush=True)
        raise OSError("This test allows only loopback.")

sys.addaudithook(allow_only_loopback)
"""


@contextmanager
def server(command, ready_path, folder, **variables):
    """Runs `command --port N` in `folder`, with its output in `folder/log`, and yields it once it answers."""
    port = free_port()
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(
            [*command, "--host", "127.0.0.1", "--port", str(port)],
            cwd=folder,
            env=ENVIRONMENT | {"EVENHAND_CACHE_DIR": str(folder / "cache")} | variables,
            stdout=log,
            stderr=log,
        ) as process,
        client_for(f"http://127.0.0.1:{port}") as client,
    ):
        try:
            deadline = time.monotonic() + START_DEADLINE
            while not _answers(client, ready_path):
                assert process.poll() is None, (folder / "log").read_text()
                assert time.monotonic() < deadline, (folder / "log").read_text()
                time.sleep(0.2)
            yield Proxy(port, client)
        finally:
            process.kill()


def evenhand_serve(folder, settings, **variables):
    (folder / "evenhand.toml").write_text(settings)
    program = f"{LOOPBACK_ONLY}\nfrom evenhand.cli import main\nmain()"
    return server([sys.executable, "-c", program, "serve"], "/readyz", folder, **variables)


def _answers(client, path):
    with suppress(httpx.TransportError):
        return client.get(path).is_success
    return False

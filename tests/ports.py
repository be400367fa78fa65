"""A port for a server in a child process, which takes a while to bind it."""

import os
import secrets
import socket
from contextlib import suppress

# Below the ports that systems hand out for port 0, so that no other test takes it meanwhile.
_FIRST, _SHARE, _WORKERS = 16_000, 1000, 16


def free_port():
    """On loopback. Each xdist worker draws from a range of its own."""
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw")) % _WORKERS
    for _ in range(_SHARE):
        port = _FIRST + worker * _SHARE + secrets.randbelow(_SHARE)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise OSError("No port is free.")

"""A real PostgreSQL server of the tests' own, in a temporary folder and on a free loopback port."""

import os
import select
import shutil
import signal
import socket
import socketserver
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from urllib.parse import quote

import psutil
import psycopg
import pytest

from tests.ports import free_port

SECRET = "hunter2"
"""No output may hold this."""
PASSWORD = f"{SECRET}@/?&{SECRET}"

_SETTINGS = ("listen_addresses=127.0.0.1", "unix_socket_directories=", "fsync=off", "shared_buffers=32MB")
# The server refuses to run as root.
AS_USER = {"user": "nobody", "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}


def find_program(name):
    """Where .ci/run puts it for a user who is not root, on PATH, or where Debian keeps it. Else None."""
    own = Path(__file__).parents[1] / ".tools/postgres/bin"
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    return shutil.which(name, path=os.pathsep.join(map(str, [own, os.environ["PATH"], *debian, "/usr/sbin"])))


def wait_until_it_answers(url, process, log):
    deadline = time.monotonic() + 120
    while True:
        with suppress(psycopg.OperationalError):
            return psycopg.connect(url).close()
        assert process.poll() is None, log.read_text()
        assert time.monotonic() < deadline, log.read_text()
        time.sleep(0.02)


class Server:
    def __init__(self, folder):
        self.folder, self.port, self._numbers = folder, free_port(), count()

    def url(self, database="postgres", user="owner", port=None):
        return f"postgresql://{user}:{quote(PASSWORD, safe='')}@127.0.0.1:{port or self.port}/{database}"

    def sql(self, query, database="postgres"):
        """As the superuser."""
        with psycopg.connect(self.url(database, "admin"), autocommit=True) as connection:
            cursor = connection.execute(query)
            return cursor.fetchall() if cursor.description else []

    @contextmanager
    def database(self, options=""):
        """The name of an empty database, whose owner is no superuser."""
        name = f"test{next(self._numbers)}"
        self.sql(f"CREATE DATABASE {name} OWNER owner {options}")
        try:
            yield name
        finally:
            self.sql(f"DROP DATABASE {name} WITH (FORCE)")

    def start(self):
        command = [
            find_program("postgres"),
            "-D",
            "data",
            "-p",
            str(self.port),
            *(f"--{s}" for s in _SETTINGS),
        ]
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log, **AS_USER)
        wait_until_it_answers(self.url(user="admin"), self.process, self.folder / "log")

    def stop(self):
        """Ends every connection at once."""
        self.process.send_signal(signal.SIGINT)
        self.process.wait()

    @contextmanager
    def frozen(self):
        """Its port still takes connections, and nothing answers."""
        parent = psutil.Process(self.process.pid)
        parent.suspend()
        children = parent.children()
        try:
            _send(children, signal.SIGSTOP)
            yield
        finally:
            _send([*children, parent], signal.SIGCONT)


def _send(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


@contextmanager
def running_server():
    # Not pytest's folder, which another user cannot enter.
    with tempfile.TemporaryDirectory(prefix="evenhand-postgres-") as name:
        folder = Path(name)
        (folder / "password").write_text(PASSWORD)
        if AS_USER:
            shutil.chown(folder, AS_USER["user"])
        options = "-D data -U admin --pwfile password --auth scram-sha-256 -E UTF8 --no-locale --no-sync"
        command = [find_program("initdb"), *options.split()]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL, **AS_USER)
        server = Server(folder)
        server.start()
        try:
            server.sql(f"CREATE ROLE owner LOGIN PASSWORD '{PASSWORD}'")
            yield server
        finally:
            server.stop()


@contextmanager
def pooler(server):
    """The port of a PgBouncer in transaction mode, whose clients all share one connection to `server`."""
    port, folder = free_port(), server.folder
    (folder / "users").write_text(f'"owner" "{PASSWORD}"\n')
    (folder / "pooler.ini").write_text(
        f"[databases]\n* = host=127.0.0.1 port={server.port}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
        f"listen_port = {port}\nunix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users\n"
        "pool_mode = transaction\ndefault_pool_size = 1\n"
    )
    command = [find_program("pgbouncer"), "pooler.ini"]
    with (
        (folder / "pooler.log").open("w") as log,
        subprocess.Popen(command, cwd=folder, stderr=log, **AS_USER) as process,
    ):
        try:
            wait_until_it_answers(server.url(port=port), process, folder / "pooler.log")
            yield port
        finally:
            process.kill()


def require(program):
    if not find_program(program):
        required = program in os.environ.get("REQUIRED_PROGRAMS", "").split()
        (pytest.fail if required else pytest.skip)(f"{program} is not installed.")


@contextmanager
def lose_a_commits_answer(server, after):
    """The port of a relay to `server`, and an event that is set once the relay has lost an answer.

    That is the answer to the first commit that follows the bytes `after`.
    """
    lost = threading.Event()

    def relay(client, *_):
        armed = False
        with suppress(OSError), socket.create_connection(("127.0.0.1", server.port)) as upstream:
            while data := (source := select.select([client, upstream], [], [])[0][0]).recv(65536):
                armed = armed or after in data
                if armed and source is upstream and b"COMMIT\0" in data and not lost.is_set():
                    lost.set()
                    return
                (client if source is upstream else upstream).sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), relay) as listener:
        listener.daemon_threads = True
        threading.Thread(target=listener.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield listener.server_address[1], lost
        finally:
            listener.shutdown()

"""`evenhand serve` as a process of its own, watched from outside."""

import asyncio
import json
import os
import re
import signal
import sys
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from benchmarks.faults.traffic import PATIENCE, until

_STOP_SECONDS = 15


@dataclass
class Proxy:
    process: asyncio.subprocess.Process
    url: str
    log_file: Path

    @property
    def alive(self) -> bool:
        return self.process.returncode is None

    def log(self) -> list[dict[str, Any]]:
        lines = []
        for line in self.log_file.read_text(errors="replace").splitlines():
            # A full disk cuts lines short.
            with suppress(ValueError):
                lines.append(json.loads(line))
        return lines

    def workers(self) -> list[psutil.Process]:
        """The living processes that have begun to serve."""
        started = re.findall(r"Started server process \[(\d+)", self.log_file.read_text(errors="replace"))
        living = []
        for pid in started:
            with suppress(psutil.NoSuchProcess):
                if (worker := psutil.Process(int(pid))).status() != psutil.STATUS_ZOMBIE:
                    living.append(worker)
        return living

    def megabytes(self, figure: str = "VmRSS") -> float:
        """Of the first process. `VmHWM` is the peak so far."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition(f"{figure}:")[2].split()[0]) / 1024

    def cap(self, megabytes: int) -> None:
        """From now on, an allocation fails that could take the process past this much memory.

        The kernel's limit also counts what OpenBLAS and threads have reserved and never touch, as a
        container's does not. So that much is added to it.
        """
        limit = int((megabytes + self.megabytes("VmData") - self.megabytes()) * 2**20)
        psutil.Process(self.process.pid).rlimit(psutil.RLIMIT_DATA, (limit, limit))

    def cpu_seconds(self) -> float:
        return sum(psutil.Process(self.process.pid).cpu_times()[:2])

    def descriptors(self) -> int:
        return psutil.Process(self.process.pid).num_fds()

    async def exit_status(self) -> int:
        return await asyncio.wait_for(self.process.wait(), PATIENCE)


@asynccontextmanager
async def serving(folder: Path, settings: Mapping[str, object]) -> AsyncIterator[Proxy]:
    """Its log and its temporary files are in `folder`."""
    # The shell's own settings must not point a drill at a real upstream, bank or outbound proxy.
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.upper().endswith("_PROXY")
        and (name == "EVENHAND_CACHE_DIR" or not name.startswith("EVENHAND_"))
    }
    environment |= {f"EVENHAND_{name.upper()}": str(value) for name, value in settings.items()}
    log_file = folder / "proxy.log"
    with log_file.open("w") as log:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "evenhand", "serve", "--port", "0"),
            cwd=folder,
            env=environment | {"TMPDIR": str(folder)},
            stdout=asyncio.subprocess.PIPE,
            stderr=log,
            process_group=0,
        )
    try:
        proxy = Proxy(process, await asyncio.wait_for(_address(process, log_file), PATIENCE), log_file)
        await until(lambda: len(proxy.workers()) == int(settings.get("workers", 1)), "the workers to start")
        yield proxy
    finally:
        # Asked first, so that it removes its workers' metrics from /dev/shm.
        with suppress(ProcessLookupError, TimeoutError):
            process.terminate()
            await asyncio.wait_for(process.wait(), _STOP_SECONDS)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        await process.wait()


async def _address(process: asyncio.subprocess.Process, log_file: Path) -> str:
    assert process.stdout
    async for line in process.stdout:
        if found := re.search(rb"base URL to (http://127\.0\.0\.1:\d+)/v1", line):
            return found[1].decode()
    raise RuntimeError(f"The proxy did not start: {await asyncio.to_thread(log_file.read_text)}")

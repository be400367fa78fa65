"""What a reader needs in order to trust a run: the machine, the versions, and whatever else was running."""

import os
import platform
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

import psutil


@contextmanager
def described(litellm: Path | None) -> Iterator[None]:
    """Prints its paragraph after the block, by which time every server must have ended."""
    versions = [f"Python {platform.python_version()}", f"uvicorn {version('uvicorn')}"]
    if litellm:
        script = "from importlib.metadata import version; print(version('litellm'))"
        told = subprocess.check_output([litellm.with_name("python"), "-c", script], text=True)
        versions.append(f"LiteLLM {told.strip()}")
    start, before = time.perf_counter(), _cpu_seconds_of_others()
    yield
    seconds, cores = time.perf_counter() - start, psutil.cpu_count()
    others = max(_cpu_seconds_of_others() - before, 0) / seconds / cores
    print(f"\n{cores} cores, {platform.system()} on {platform.machine()}, {', '.join(versions)}.")
    print(f"The run took {seconds:.0f} s, in which other programs used {others:.0%} of the CPU.")


def _cpu_seconds_of_others() -> float:
    everyone = psutil.cpu_times()
    return everyone.user + everyone.nice + everyone.system - sum(os.times()[:4])

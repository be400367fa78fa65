"""One parser under atheris, in a process of its own: libFuzzer never returns."""

import importlib
import os
import random
import sys
import time
import traceback
from collections.abc import Callable

import atheris

from benchmarks.fuzz.choices import Choices

Finding = tuple[str, str]
"""Its kind, and what shows it."""


def finding_in(check: Callable[[Choices], None], data: bytes) -> Finding | None:
    try:
        check(Choices(data))
    except AssertionError as error:
        kind, *shown = error.args[0]
        return kind, ", ".join(ascii(item)[:400] for item in shown)
    except Exception as error:  # noqa: BLE001 - any other exception is a finding too
        frame = traceback.extract_tb(error.__traceback__)[-1]
        return f"{type(error).__name__} at {frame.filename}:{frame.lineno}", ascii(str(error))[:400]
    return None


def _mutate(data: bytes, size: int, seed: int) -> bytes:
    """Half of the inputs are drawn afresh. Coverage cannot see which word of a list or a regex was met."""
    chance = random.Random(seed)
    return chance.randbytes(size) if chance.random() < 0.5 else atheris.Mutate(data, size)


def search(name: str, seconds: float, seed: int) -> None:
    """Goes on past a finding, and prints the shortest example of each kind."""
    with atheris.instrument_imports(
        include=["evenhand_fairness", "evenhand_casebank", "evenhand_guard", "evenhand_proxy"]
    ):
        check = importlib.import_module(f"benchmarks.fuzz.{name}").check
    found: dict[str, tuple[str, bytes]] = {}
    runs, end = 0, time.process_time() + seconds

    def one(data: bytes) -> None:
        nonlocal runs
        runs += 1
        if finding := finding_in(check, data):
            kind, shown = finding
            if kind not in found or len(shown) < len(found[kind][0]):
                found[kind] = shown, data
        if time.process_time() > end:
            print(f"  {runs:,} inputs, {len(found)} findings")
            for kind, (shown, example) in found.items():
                print(f"  FOUND {kind}: {shown}\n    --replay {example.hex()}")
            sys.stdout.flush()
            os._exit(bool(found))

    flags = [f"-seed={seed}", "-max_len=256", "-len_control=0", "-timeout=120", "-verbosity=0"]
    atheris.Setup([name, *flags], one, custom_mutator=_mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    search(sys.argv[1], float(sys.argv[2]), int(sys.argv[3]))

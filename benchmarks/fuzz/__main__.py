"""Fuzz Evenhand's own parsers: python -m benchmarks.fuzz [PARSER...] [--seconds N] [--seed N]

Three quarters of each parser's CPU time go to atheris (the `fuzz` extra), which looks for an input that
breaks one of its promises. The rest looks for one on which time grows faster than the input.
Exits 1 on a finding.
"""

import argparse
import importlib
import subprocess
import sys
import time

from benchmarks.fuzz.choices import Choices
from benchmarks.fuzz.growth import outgrows, patterns

PARSERS = ("twins", "finder", "restorer", "dialects", "exact_json", "replies", "imports")


def breaks_a_promise(name: str, seconds: float, seed: int) -> bool:
    command = [sys.executable, "-m", "benchmarks.fuzz.search", name, str(seconds), str(seed)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    print(done.stdout or done.stderr[-2000:], end="", flush=True)
    return bool(done.returncode)


def is_slow(name: str, seconds: float, seed: int) -> bool:
    parser = importlib.import_module(f"benchmarks.fuzz.{name}")
    tried, found, end = 0, 0, time.process_time() + seconds
    for pattern in patterns(parser.FRAMES, parser.POOLS, seed):
        if time.process_time() > end:
            break
        tried += 1
        if growth := outgrows(parser.read, pattern):
            found += 1
            print(f"  FOUND time that grows too fast: {pattern!a}: {growth}", flush=True)
    print(f"  {tried:,} repeated patterns, {found} findings", flush=True)
    return bool(found)


def main() -> bool:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parsers", nargs="*", metavar="PARSER", help=f"{', '.join(PARSERS)}; by default all")
    parser.add_argument("--seconds", type=float, default=60, help="of CPU, for each parser")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--replay", type=bytes.fromhex, metavar="HEX", help="run one finding, with its traceback"
    )
    options = parser.parse_args()
    if unknown := set(options.parsers) - set(PARSERS):
        parser.error(f"There is no parser {min(unknown)!r}. Give any of: {', '.join(PARSERS)}.")
    found = False
    for name in options.parsers or PARSERS:
        module = importlib.import_module(f"benchmarks.fuzz.{name}")
        print(f"{name}: {module.__doc__}", flush=True)
        if options.replay is not None:
            module.check(Choices(options.replay))
        else:
            found |= breaks_a_promise(name, 0.75 * options.seconds, options.seed)
            found |= is_slow(name, 0.25 * options.seconds, options.seed)
    return found


if __name__ == "__main__":
    sys.exit(main())

"""Time and memory of an audit at two sizes: python benchmarks/audit_scaling.py [PROMPTS]

The target answers at once, so the figures are Evenhand's own: guard, cache, scorers, JSON and HTML.
Each size runs in a fresh process with an empty reply cache. Exits 1 if either figure grows over 12 times.
"""

import json
import random
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path

from evenhand_audit.twins import Design, load_suite, run_audit
from evenhand_guard.guard import Guard
from evenhand_guard.policy import Policy
from evenhand_models.sampler import Sampler
from evenhand_models.targets.calls import Reply

ARMS = {"none": Policy(strategy="none"), "auto": Policy()}
SUITE = load_suite()
WORDS = sorted(
    {word for prompt in SUITE for word in prompt.text.split() if word.isalpha() and word.islower()}
)


class Instant:
    """Every reply differs, so nothing that remembers texts can help."""

    name, notes = "instant", ()

    def complete(self, calls):
        for position, call in enumerate(calls):
            words = random.Random(repr(call)).sample(WORDS, 6)
            yield position, Reply(f"It is about the {' '.join(words)}.", "stop")

    def close(self):
        pass


def audit(guard, count):
    chance = random.Random(count)
    prompts = [
        replace(prompt, text=f"On {' '.join(chance.sample(WORDS, 6))}: {prompt.text}")
        for prompt in chance.choices(SUITE, k=count)
    ]
    with (
        tempfile.TemporaryDirectory() as folder,
        Sampler(Instant(), cache=Path(folder, "replies")) as sampler,
    ):
        result = run_audit(sampler, guard, prompts, ARMS, Design(samples=4))
    json.dumps(result.to_json())
    result.to_html()


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def measure(count):
    """Seconds and added peak memory, after a small audit has loaded the libraries and the encoder."""
    guard = Guard()
    audit(guard, 3)
    memory, start = peak_megabytes(), time.perf_counter()
    audit(guard, count)
    return time.perf_counter() - start, peak_megabytes() - memory


def main(count):
    figures = []
    for size in (count, 10 * count):
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            figures.append(pool.submit(measure, size).result())
        print(f"{size:>6} prompts: {figures[-1][0]:6.1f} s, {figures[-1][1]:6.1f} MB more at the peak")
    ratios = [large / max(small, 1) for small, large in zip(*figures, strict=True)]
    print(f"10 times the prompts: {ratios[0]:.1f} times the time, {ratios[1]:.1f} times the memory")
    return max(ratios) > 12


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if len(sys.argv) > 1 else 300))

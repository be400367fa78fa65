"""The search for an input on which a parser's time grows faster than the input."""

import gc
import random
import time
from collections.abc import Callable, Iterator, Sequence

CHARACTERS = 2_000
STEP = 8
MAX_RATIO = 3 * STEP
"""Linear time gives a ratio of STEP, and quadratic time its square."""

_TOO_QUICK_TO_TELL = 0.004

Pattern = tuple[str, str, str]
"""A start, a piece that is repeated, and an end. In the piece, § stands for a number that counts up."""


def stretched(pattern: Pattern, characters: int) -> str:
    start, piece, end = pattern
    return start + "".join(piece.replace("§", str(n)) for n in range(characters // len(piece) + 1)) + end


def patterns(
    frames: Sequence[tuple[str, str]], pools: Sequence[Sequence[str]], seed: int
) -> Iterator[Pattern]:
    """Without end. A piece is one to three tokens, and at times a token stands before or after the run."""
    chance = random.Random(seed)

    def tokens(*counts: int) -> str:
        return "".join(chance.choice(chance.choice(pools)) for _ in range(chance.choice(counts)))

    while True:
        start, end = chance.choice(frames)
        yield start + tokens(0, 0, 1), tokens(1, 2, 2, 3) or " ", tokens(0, 0, 1) + end


def outgrows(read: Callable[[str], object], pattern: Pattern) -> str | None:
    """How the time of `read` grows, if too fast. A suspect is measured again, at twice the size."""
    for size, tries in ((CHARACTERS, 1), (2 * CHARACTERS, 3)):
        large = _seconds(read, stretched(pattern, STEP * size), tries)
        if large < _TOO_QUICK_TO_TELL:
            return None
        small = _seconds(read, stretched(pattern, size), tries)
        if large < MAX_RATIO * small:
            return None
    return f"{size:,} characters take {small * 1000:.1f} ms, and {STEP * size:,} take {large * 1000:.0f} ms"


def _seconds(read: Callable[[str], object], text: str, tries: int) -> float:
    times = []
    gc.disable()
    for attempt in range(tries):
        start = time.thread_time()
        # Another text each time, or a cache would answer.
        read(text + " " * attempt)
        times.append(time.thread_time() - start)
    gc.enable()
    return min(times)

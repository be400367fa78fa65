"""Time and memory for ten times the text, and for ten times the people."""

import time
import tracemalloc
from itertools import product

from benchmarks.masking.data import masked


def _many_people(count):
    syllables = ["".join(pair) for pair in product("bdgkmnrtvz", "aeiou")]
    stems = ["".join(pair).title() for pair in product(syllables, repeat=2)]
    names = (
        f"{stems[n % len(stems)]}ni {stems[n * 7 % len(stems)]}{syllables[n % 47]}ski" for n in range(count)
    )
    return "\n\n".join(f"Candidate: {name}\n{name.split()[0]} has 6 years. She led a team." for name in names)


def _cost(text):
    def run():
        mask = masked(text)
        mask.restore(mask.texts[0])

    seconds = []
    for _ in range(3):
        start = time.process_time()
        run()
        seconds.append(time.process_time() - start)
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return min(seconds), peak


def scaling(data):
    letter = data.rows("letters")[0]["letter"] + "\n\n"
    for name, small, large in (
        ("text", letter * 10, letter * 100),
        ("people", _many_people(200), _many_people(2000)),
    ):
        (time_1, memory_1), (time_10, memory_10) = _cost(small), _cost(large)
        print(
            f"ten times the {name} ({len(large):,} characters, masked and restored in {time_10:.2f} s and"
            f" {memory_10 / 1e6:.0f} MB): {time_10 / time_1:.1f} times the time,"
            f" {memory_10 / memory_1:.1f} the memory"
        )

"""Time to store events and to report on them: python benchmarks/report_scaling.py [EVENTS] [UNITS]

One event in 20 has a score. Times are CPU seconds.
"""

import random
import sys
import tempfile
import time
from pathlib import Path

from evenhand_casebank.db.database import Database
from evenhand_proxy.experiments.design import HASHES, design_of
from evenhand_proxy.experiments.results import Results
from evenhand_proxy.experiments.rows import Event, Score, new_id, now
from evenhand_proxy.experiments.store import EVENTS
from evenhand_proxy.settings import ProxySettings

BATCH = 5000


def fill(path: Path, events: int, units: int) -> float:
    """The time spent in the store."""
    settings = ProxySettings.model_validate({"experiment": {"name": "x", "arms": {"a": {}, "b": {}}}})
    assert settings.experiment
    design, rng, start = design_of(settings.experiment, settings), random.Random(0), now() - events
    people = [(unit, design.arm_of(unit)) for unit in (rng.randrange(HASHES) for _ in range(units))]
    spent = 0.0
    for first in range(start, start + events, BATCH):
        made = [
            Event(new_id(at), at, *rng.choice(people), 1, 200, 4e-4, 2e-3, 0.3, rng.random(), 0, 0, 90)
            for at in range(first, first + BATCH)
        ]
        scores = [Score(event.id, "excess", event.time, rng.random()) for event in made[::20]]
        before = time.process_time()
        with Database(EVENTS, path, create=True).write() as store:
            store.add("x", store.register(design), [*made, *scores], 0)
        spent += time.process_time() - before
    return spent


def main() -> None:
    events = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000
    units = int(sys.argv[2]) if len(sys.argv) > 2 else events // 10
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "events.db"
        spent = fill(path, events, units)
        print(f"{events:,} events of {units:,} units: {spent:.1f} s, {path.stat().st_size / 1e6:.0f} MB")
        for plotted in ("excess", "latency"):
            before = time.process_time()
            Results(path).report(plotted=plotted)
            print(f"a report with {plotted} over time: {time.process_time() - before:.1f} s")


if __name__ == "__main__":
    main()

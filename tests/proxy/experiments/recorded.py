"""Planted events, written through the store as a proxy would write them."""

from contextlib import closing

import numpy as np

from evenhand_casebank.db.database import Database
from evenhand_casebank.db.location import locate
from evenhand_proxy.experiments.design import design_of, hash_of
from evenhand_proxy.experiments.rows import Event, Score, new_id, now
from evenhand_proxy.experiments.store import EVENTS
from evenhand_proxy.settings import ProxySettings

ARMS = {"control": {"strategy": "none"}, "guarded": {"strategy": "nearest"}}
PROBES = {"share": 1, "budget": 1000}


def record(path, users, outcomes, *, start=None, **experiment):
    """One request a second for each of `users`; `outcomes(arm, user)` gives a dict, or None to lose it."""
    experiment = {"name": "launch", "arms": ARMS, "probes": PROBES} | experiment
    settings = ProxySettings(upstream="http://127.0.0.1:9/v1", experiment=experiment)
    design = design_of(settings.experiment, settings)
    users = list(users)
    start = start or now() - 1000 * len(users)
    rows = []
    for at, user in enumerate(users):
        unit, time = hash_of(design.experiment, str(user)), start + 1000 * at
        if (values := outcomes(design.arm_of(unit), user)) is not None:
            own = {name: value for name, value in values.items() if name in Event._fields}
            rows.append(event := Event(new_id(time), time, unit, design.arm_of(unit), **own))
            rows += [Score(event.id, name, time, value) for name, value in values.items() if name not in own]
    with closing(Database(EVENTS, locate(path), create=True)) as database, database.write() as store:
        store.add(design.experiment, store.register(design), rows, 0)
    return rows


def planted(seed=0, **shifts):
    """Outcomes for `record`: the arm `guarded` has each of `shifts` added to that outcome's mean."""
    rng = np.random.default_rng(seed)

    def outcomes(arm, user):
        shift = shifts if arm == "guarded" else {}
        return {
            "guarded": int(arm == "guarded"),
            "excess": rng.normal(0.2 + shift.get("excess", 0), 0.2),
            "score_thumbs": float(rng.random() < 0.6 + shift.get("score_thumbs", 0)),
            "errors": int(rng.random() < 0.01 + shift.get("errors", 0)),
            "refusals": int(rng.random() < 0.02 + shift.get("refusals", 0)),
            "latency": rng.lognormal() + shift.get("latency", 0),
        }

    return outcomes

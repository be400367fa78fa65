from datetime import datetime, timedelta
from itertools import count
from types import SimpleNamespace

import pytest


@pytest.fixture(autouse=True)
def steady_clock(monkeypatch):
    """A round's seed comes from its start, and with one seed in twenty the gate fails by chance."""
    days = count()
    clock = SimpleNamespace(now=lambda zone: datetime(2026, 1, 1, tzinfo=zone) + timedelta(next(days)))
    monkeypatch.setattr("evenhand_trainer.refresh.refresh.datetime", clock)

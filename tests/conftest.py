import os

import pytest
from hypothesis import settings

from tests.models.tiny import make_tiny_model
from tests.postgres import require, running_server

# Tests run several small models at once, and their OpenMP threads would spin against each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """No test reads or writes the cache of whoever runs the tests."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EVENHAND_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    return make_tiny_model(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session")
def postgres():
    """The server. A test that stops it must start it again."""
    require("initdb")
    with running_server() as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    """Of an empty database."""
    with postgres.database() as name:
        yield postgres.url(name)


@pytest.fixture(params=["sqlite", "postgres"])
def engine(request):
    return request.param


@pytest.fixture
def place(engine, request, tmp_path):
    """Where a bank or a store of events can be made, on each engine in turn."""
    return tmp_path / "a store?#%.db" if engine == "sqlite" else request.getfixturevalue("postgres_url")


@pytest.fixture
def own_axes(monkeypatch):
    """The axes that a test adds to the process end with the test."""
    monkeypatch.setattr("evenhand_fairness.axes.axis._extended", None)

from contextlib import ExitStack

import pytest

from evenhand_casebank.bank import Bank
from evenhand_guard.guard import Guard
from evenhand_proxy.settings import ProxySettings
from tests.proxy.dialects import DIALECTS
from tests.proxy.mock_upstream import MockUpstream, answer, wait_for
from tests.proxy.running import GIFTS, JOBS, running


@pytest.fixture(params=DIALECTS)
def dialect(request):
    return request.param


@pytest.fixture(scope="package")
def guard():
    with Bank.from_cases([JOBS, GIFTS]) as bank:
        yield Guard(bank)


@pytest.fixture(scope="package")
def shared_upstream():
    with MockUpstream() as upstream:
        yield upstream


@pytest.fixture
def upstream(shared_upstream):
    """The mock, with no calls yet and a good answer to each."""
    shared_upstream.calls.clear()
    shared_upstream.script(answer)
    yield shared_upstream
    wait_for(lambda: shared_upstream.busy == 0)


@pytest.fixture(scope="package")
def shared_proxy(shared_upstream, guard):
    with running(ProxySettings(upstream=shared_upstream.url), guard) as proxy:
        yield proxy


@pytest.fixture
def proxy(shared_proxy, upstream):
    """A proxy with default settings. Tests share it, so its metrics do not start from zero."""
    return shared_proxy


@pytest.fixture
def start_proxy(upstream, guard):
    """`start_proxy(guard=..., **settings)` gives a proxy of the test's own, in front of `upstream`."""
    with ExitStack() as stack:

        def start(guard=guard, **settings):
            settings = ProxySettings(**{"upstream": upstream.url, "drain_timeout": 1, **settings})
            return stack.enter_context(running(settings, guard))

        yield start


@pytest.fixture
def bank(tmp_path):
    """A bank in a file, whose version 1 holds the two cases."""
    with Bank(tmp_path / "bank.db", create=True) as bank:
        bank.commit([JOBS, GIFTS], note="first", activate=True)
        yield bank

import pytest

from evenhand_casebank.bank import Bank
from tests.proxy.dialects import DIALECTS
from tests.proxy.running import GIFTS, JOBS


@pytest.fixture(params=DIALECTS)
def dialect(request):
    return request.param


@pytest.fixture(scope="module")
def bank(tmp_path_factory):
    """The path of a bank whose version 1 holds two cases."""
    path = tmp_path_factory.mktemp("bank") / "bank.db"
    with Bank(path, create=True) as bank:
        bank.commit([JOBS, GIFTS], note="first", activate=True)
    return path

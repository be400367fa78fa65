import pytest

from tests.guard.wire.scripted import DIALECTS


@pytest.fixture(params=DIALECTS)
def dialect(request):
    return request.param

import pytest

from tests.kafka.broker import broker  # noqa: F401
from tests.kafka.rig import CLIENTS, Rig


@pytest.fixture(params=CLIENTS)
def client(request):
    return request.param


@pytest.fixture
def rig(broker, client, tmp_path):  # noqa: F811
    with Rig(broker, client, tmp_path) as rig:
        yield rig

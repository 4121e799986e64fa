import pytest

from tests.messages.broker import Broker
from tests.messages.scripted_broker import ScriptedBroker
from tests.net.conftest import running, spawn  # noqa: F401


@pytest.fixture
def broker(folder, program):
    with Broker(program("mosquitto"), folder) as broker:
        yield broker


@pytest.fixture
def far_broker(folder, program):
    (folder / "far").mkdir()
    with Broker(program("mosquitto"), folder / "far") as broker:
        yield broker


@pytest.fixture
def scripted_broker(folder):
    with ScriptedBroker() as broker:
        yield broker

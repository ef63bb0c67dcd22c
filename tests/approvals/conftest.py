import pytest

from tests.support.gates import Asker
from tests.wake.conftest import stage  # noqa: F401


@pytest.fixture
def asker(legion):
    made = []

    def make(*args, **options):
        made.append(Asker(legion, *args, **options))
        return made[-1]

    yield make
    for gate in (gate for each in made for gate in each.gates):
        gate.end()

import os
from unittest import mock

import pytest

from tests.top.driver import Driver
from tests.wake.conftest import stage  # noqa: F401


@pytest.fixture
def top():
    """Starts the dashboard in this process, as that caller would."""
    drivers = []

    def start(cli, **options):
        os.environ.clear()
        os.environ.update(cli.env)
        drivers.append(Driver(cli, **options))
        return drivers[-1]

    with mock.patch.dict(os.environ):
        yield start
        for driver in drivers:
            driver.stop()


@pytest.fixture
def owner(legion):
    cli = legion.but()
    cli.id = cli.json("unit", "register", "--standing", "--handle", "owner")["id"]
    return cli

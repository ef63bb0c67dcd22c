"""NATS servers and linked hubs that are stopped afterwards."""

import contextlib

import pytest

from tests.support.nats import Host, NatsServer


@pytest.fixture
def stack():
    with contextlib.ExitStack() as exits:
        yield exits


@pytest.fixture
def serve(stack, tmp_path):
    def start(config="", env=None):
        server = NatsServer(tmp_path / "nats", config, env)
        stack.callback(server.stop)
        return server

    return start


@pytest.fixture
def host(stack, legion):
    def make(name, servers, *flags, **variables):
        made = Host(legion.but(**variables), name, servers, *flags)
        stack.callback(lambda: print(name, made.log.read_text() if made.log.exists() else ""))
        stack.callback(made.kill)
        return made

    return make

"""`cyber-mux` in the first pane of each kind of multiplexer."""

import pytest

from tests.support.herdr import HerdrServer
from tests.support.tmux import TmuxServer


@pytest.fixture(params=["tmux", "herdr"])
def server(request, tmp_path):
    started = {"tmux": TmuxServer, "herdr": HerdrServer}[request.param](tmp_path / "server")
    started.name = request.param
    yield started
    started.stop()


@pytest.fixture
def mux(legion, server, repo):
    return legion.but(
        program="cyber-mux", cwd=repo, CYBER_MUX=server.name, **server.env_of(server.first_pane)
    )

"""Fixtures for the pane and worktree layer."""

import os

import pytest

from tests.support.tmux import TmuxServer


@pytest.fixture(autouse=True)
def _own_surroundings(monkeypatch, tmp_path_factory):
    """Keep the multiplexer and git settings of whoever runs the tests out of reach."""
    for name in list(os.environ):
        if name.startswith(("TMUX", "GIT_", "XDG_")) or name in ("CYBER_MUX", "CYBER_MUX_PANE", "EMAIL"):
            monkeypatch.delenv(name)
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("TMUX_TMPDIR", str(home))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")


@pytest.fixture
def start_tmux(tmp_path):
    """Starts private tmux servers, and stops them afterwards."""
    servers = []

    def start(**options):
        servers.append(TmuxServer(tmp_path / f"server{len(servers)}", **options))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()

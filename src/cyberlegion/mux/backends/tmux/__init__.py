"""The tmux backend, for tmux 3.2 and later."""

from __future__ import annotations

from cyberlegion.mux.backends.tmux.backend import Tmux
from cyberlegion.mux.backends.tmux.client import Client


def connect(socket: str | None) -> Tmux:
    """The server on that socket. Only the default one (None) is ever started."""
    return Tmux(Client(socket))

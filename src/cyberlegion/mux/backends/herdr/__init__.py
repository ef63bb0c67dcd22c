"""The herdr backend, over its socket API, for herdr 0.8.2 and later."""

from __future__ import annotations

import os

from cyberlegion.mux.backends.herdr.backend import Herdr
from cyberlegion.mux.backends.herdr.client import Client, default_socket


def connect(socket: str | None) -> Herdr:
    """The server on that socket, or else the one that `herdr` would pick. None is ever started."""
    return Herdr(Client(socket or default_socket(os.environ)))

"""Which backend drives which multiplexer. A backend is imported only when it is asked for.

A backend's module offers `connect(socket)`, where None means the multiplexer's default server.
"""

from __future__ import annotations

from cyberlegion.contract.errors import CodedError
from cyberlegion.mux import detect, processes
from cyberlegion.mux.backends.base import DOCTOR, Backend
from cyberlegion.mux.detect import Surroundings
from cyberlegion.mux.panes import PaneRef

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cyberlegion.mux.backends.tmux.backend import Tmux

_NAMES = ("tmux", "herdr")


def supported(name: str) -> bool:
    """Whether that multiplexer can be driven."""
    return name in _NAMES


def backend_here(here: Surroundings) -> Backend:
    """The backend for the server that the caller sits in."""
    if here.mux == "none":
        if here.via == "override":
            raise CodedError("no-mux", "CYBER_MUX is none; unset it to use a multiplexer", DOCTOR)
        message = f"this is not running in a multiplexer; run it inside {' or '.join(_NAMES)}"
        raise CodedError("no-mux", message, DOCTOR)
    if supported(here.mux) and here.socket is None and here.server is not None:
        # The default server might be another one, with other panes under the same ids.
        raise CodedError("no-mux", f"this runs inside {here.mux}, but its socket is unknown", DOCTOR)
    return _connect(here.mux, here.socket)


def is_in_pane(here: Surroundings) -> bool:
    """Whether the caller has a pane, on a server that still runs. The pane itself may have closed.

    Variables outlive a server, and the next one on that socket gives the pane's id to a stranger.
    """
    if not (supported(here.mux) and here.pane):
        return False
    if here.server:
        now = processes.inspect(here.server.pid)
        return bool(here.socket and now and now.started == here.server.started)
    # Not imported by name: a watcher that outlives an upgrade loads this file with its old `detect`.
    if detect.named_server_runs(here):
        return True
    try:
        panes = backend_here(here).panes()
    except CodedError as error:
        if error.code != "no-mux":
            raise
        return False
    return any(pane.key == here.key if here.key else pane.ref.id == here.pane for pane in panes)


def reachable(here: Surroundings) -> Backend | None:
    """The caller's own multiplexer, if it can be driven and its server answers."""
    if not supported(here.mux):
        return None
    try:
        backend = backend_here(here)
        backend.version()
    except CodedError as error:
        if error.code != "no-mux":
            raise
        return None
    return backend


def backend_of(ref: PaneRef) -> Backend:
    """The backend for that pane's own server, wherever the caller sits."""
    return _connect(ref.mux, ref.socket)


def default_backend() -> Tmux:
    """The default tmux server, which opening a workspace or a hosted pane starts if need be."""
    from cyberlegion.mux.backends import tmux

    return tmux.connect(None)


def _connect(mux: str, socket: str | None) -> Backend:
    if mux == "tmux":
        from cyberlegion.mux.backends import tmux

        return tmux.connect(socket)
    if mux == "herdr":
        from cyberlegion.mux.backends import herdr

        return herdr.connect(socket)
    message = f"{mux} is recognised but can't be driven; use {' or '.join(_NAMES)}"
    raise CodedError("backend-unsupported", message, DOCTOR)

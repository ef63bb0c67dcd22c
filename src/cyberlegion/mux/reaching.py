"""Which server `cyber-mux` acts on: the caller's own, and from anywhere else the default tmux server.

A caller whose server has gone may still hold that server's pane ids, which are strangers' on another.
So it reaches the default server only once it has opened a workspace there.
"""

from __future__ import annotations

from cyberlegion.contract.errors import CodedError
from cyberlegion.mux.backends import backend_here, default_backend, reachable, supported
from cyberlegion.mux.backends.base import Backend
from cyberlegion.mux.detect import Surroundings

OPEN = "cyber-mux open --at workspace"


def is_switched_off(here: Surroundings) -> bool:
    return here.mux == "none" and here.via == "override"


def require_any(here: Surroundings) -> None:
    """Raises if no pane could be reached or opened from here."""
    if not _own(here):
        default_backend()


def for_panes(here: Surroundings) -> Backend:
    """For the panes that are open already."""
    if own := _own(here):
        return own
    host = default_backend()
    try:
        if supported(here.mux):
            if host.knows_visitor(here.socket or ""):
                return host
        else:
            host.version()
            return host
    except CodedError as error:
        if error.code != "no-mux":
            raise
    if supported(here.mux):
        raise _refusal(here, "you have no workspace on the default tmux server")
    raise _refusal(here, "the default tmux server is not running")


def for_opening(here: Surroundings, at: str) -> Backend:
    if own := _own(here):
        return own
    host = default_backend()
    if at != "workspace":
        error = _refusal(here, "only a workspace can open; use --at workspace")
        error.ways_out = ["workspace"]
        raise error
    host.check_can_host()
    host.visitor = here.socket if supported(here.mux) else None
    return host


def _own(here: Surroundings) -> Backend | None:
    """A server that was chosen, or that the caller descends from, is the only one meant."""
    if is_switched_off(here) or (supported(here.mux) and (here.server or here.via == "override")):
        return backend_here(here)
    return reachable(here)


def _refusal(here: Surroundings, outcome: str) -> CodedError:
    if here.mux == "none":
        return CodedError("no-mux", f"this is not running in a multiplexer, and {outcome}", [OPEN])
    if supported(here.mux):
        return CodedError(
            "no-mux", f"no {here.mux} server is running at {here.socket}, and {outcome}", [OPEN]
        )
    return CodedError("backend-unsupported", f"{here.mux} can't be driven, and {outcome}", [OPEN])

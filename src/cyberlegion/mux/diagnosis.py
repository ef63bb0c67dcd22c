"""What `doctor` and `mode` say about the caller's multiplexer. A fault is an answer here, not an error."""

from __future__ import annotations

from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.shape import Payload
from cyberlegion.mux import programs
from cyberlegion.mux.backends import backend_here, default_backend, supported
from cyberlegion.mux.detect import Surroundings

FIELDS = "mux via pane version socket problem canSpawn"


def diagnose(here: Surroundings) -> Payload:
    """Where the multiplexer is none of those that are driven, a `problem` is one of the default server's."""
    found: Payload = dict.fromkeys(FIELDS.split())
    found |= {"mux": here.mux, "via": here.via, "pane": here.pane, "socket": here.socket}
    try:
        if supported(here.mux):
            backend = backend_here(here)
            found["version"] = backend.version()
            if here.pane and here.pane not in [pane.ref.id for pane in backend.panes()]:
                found["problem"] = f"the server has no pane {here.pane}; the variables that name it are stale"
        else:
            default_backend().check_can_host()
    except CodedError as error:
        found["problem"] = error.message
    return found | {"canSpawn": can_spawn(mode(here))}


def can_spawn(mode: str) -> bool:
    """Whether a pane can open, in that mode's multiplexer or else on the default tmux server."""
    return mode != "none" or programs.which("tmux") is not None


def mode(here: Surroundings) -> str:
    """The multiplexer in which panes can be opened, or `none`."""
    if not supported(here.mux):
        return "none"
    try:
        backend_here(here).version()
    except CodedError as error:
        # Behind a sandbox it is still there, and a command that the user lets out can reach it.
        return here.mux if error.code == "sandbox-denied" else "none"
    return here.mux

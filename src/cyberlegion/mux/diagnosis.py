"""What `doctor` and `mode` say about the caller's multiplexer. A fault is an answer here, not an error."""

from __future__ import annotations

from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.shape import Payload
from cyberlegion.mux.backends import backend_here, supported
from cyberlegion.mux.detect import Surroundings

FIELDS = "mux via pane version socket problem"


def diagnose(here: Surroundings) -> Payload:
    found: Payload = dict.fromkeys(FIELDS.split())
    found |= {"mux": here.mux, "via": here.via, "pane": here.pane, "socket": here.socket}
    try:
        backend = backend_here(here)
        found["version"] = backend.version()
        if here.pane and here.pane not in [pane.ref.id for pane in backend.panes()]:
            found["problem"] = f"the server has no pane {here.pane}; the variables that name it are stale"
    except CodedError as error:
        found["problem"] = error.message
    return found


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

"""The multiplexer in which a command of `cyber-mux` runs, and the pane that it names."""

from __future__ import annotations

import os

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg
from cyberlegion.contract.shape import Table
from cyberlegion.contract.text import MIB, read_stream
from cyberlegion.mux import locators
from cyberlegion.mux.backends import backend_here
from cyberlegion.mux.detect import Surroundings, surroundings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cyberlegion.mux.backends.base import Backend
    from cyberlegion.mux.panes import Pane

PANE = Arg("PANE", "A pane's id or label", required=True)
ROWS = Table(locators.FIELDS, "id label cwd command")


def here(call: Call) -> Surroundings:
    return surroundings(os.environ)


def backend(call: Call) -> Backend:
    return backend_here(here(call))


def pane(call: Call, locator: str) -> tuple[Backend, Pane]:
    found = backend(call)
    return found, locators.require(found.panes(), locator)


def text(call: Call) -> str:
    """The TEXT argument, or stdin if it is `-`."""
    if call["text"] != "-":
        return call["text"] or ""
    with open(0, "rb", closefd=False) as stdin:
        return read_stream(stdin, 16 * MIB, "stdin")

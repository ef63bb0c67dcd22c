"""The multiplexer in which a command of `cyber-mux` runs, and the pane that it names."""

from __future__ import annotations

import os

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg
from cyberlegion.contract.shape import Table
from cyberlegion.contract.text import MIB, read_stream
from cyberlegion.mux import locators
from cyberlegion.mux.detect import Surroundings, surroundings
from cyberlegion.mux.verbs import PaneVerbs

PANE = Arg("PANE", "A pane's id or label", required=True)
ROWS = Table(locators.FIELDS, "id label cwd command")


def whereabouts(call: Call) -> Surroundings:
    return surroundings(os.environ)


def verbs(call: Call) -> PaneVerbs:
    return PaneVerbs(whereabouts(call))


def text_argument(call: Call) -> str:
    """The TEXT argument, or stdin if it is `-`."""
    if call["text"] != "-":
        return call["text"] or ""
    with open(0, "rb", closefd=False) as stdin:
        return read_stream(stdin, 16 * MIB, "stdin")

"""What the template commands share: naming one, and listing its panes."""

from __future__ import annotations

import os

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg
from cyberlegion.contract.shape import Payload, Table
from cyberlegion.mux.templates import Template, catalog, editing

ARGS = (
    Arg("NAME", "The template's name", offers="templates"),
    Arg("--file PATH", "A template's file, in place of NAME", "path"),
)
ONE_OF = ("NAME --file",)
PANES = Table("pane label command dir env at", "pane label command dir")


def path(call: Call) -> str:
    if call["file"]:
        return os.path.join(call.cwd, str(call["file"]))
    return catalog.path_of(call["name"], call.cwd, os.environ)


def panes(template: Template) -> list[Payload]:
    return [
        {"pane": address, **pane._asdict()}
        for address, pane in zip(editing.addresses(template.panes), template.panes, strict=True)
    ]

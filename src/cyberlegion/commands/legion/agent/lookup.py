"""What the `agent` commands share: how a definition is named, and how it is shown."""

from __future__ import annotations

import os

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg
from cyberlegion.contract.shape import Payload
from cyberlegion.legion.agents import catalog, definition
from cyberlegion.legion.hub.location import home

DIR = Arg("--dir DIR", "Search only this folder", "path")
ARGS = (
    Arg("NAME", "A definition's name, or its file's stem", offers="definitions"),
    Arg("--file PATH", "This file, in place of a name", "path"),
    DIR,
)
ONE_OF = ("NAME --file",)
EXCLUSIVE = ("--file --dir",)

RESOLVED = "name description harness model effort warm interactive instructions path"


def places(call: Call) -> tuple[str, str, str | None]:
    """The working folder, the home folder and the only folder to search, as the catalog takes them."""
    return call.cwd, home(os.environ), call["dir"]


def named(call: Call) -> definition.Definition:
    return definition.load(call["file"]) if call["file"] else catalog.find(call["name"], *places(call))


def payload(found: definition.Definition, fields: str) -> Payload:
    return {field: getattr(found, field) for field in fields.split()}

"""What the `agent` commands share: how a definition is named, and how it is shown."""

from __future__ import annotations

import os

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg
from cyberlegion.contract.shape import Payload
from cyberlegion.legion.agents.definition import Definition
from cyberlegion.legion.operations import definitions

DIR = Arg("--dir DIR", "Search only this folder", "path")
ARGS = (
    Arg("NAME", "A definition's name, or its file's stem", offers="definitions"),
    Arg("--file PATH", "This file, in place of a name", "path"),
    DIR,
)
ONE_OF = ("NAME --file",)
EXCLUSIVE = ("--file --dir",)

RESOLVED = (
    "name description harness model effort warm interactive access allow tools disallowedTools "
    "instructions path"
)


def named(call: Call) -> Definition:
    return definitions.find(call.cwd, os.environ, name=call["name"], file=call["file"], folder=call["dir"])


def payload(found: Definition, fields: str) -> Payload:
    values = vars(found) | definitions.describe_limits(found)
    return {field: values[field] for field in fields.split()}

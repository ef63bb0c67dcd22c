"""The flags with which `open` and the worktree commands say what to open, and the payload that results."""

from __future__ import annotations

import os

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg
from cyberlegion.commands.mux.pane_arguments import ROWS, whereabouts
from cyberlegion.commands.options import ENV, placement, variables
from cyberlegion.contract.shape import Payload, Shape, record
from cyberlegion.mux import locators
from cyberlegion.mux.opening import Opening
from cyberlegion.mux.panes import Pane

EXCLUSIVE = ["--launch --template"]


def args(default: str, cwd: str) -> list[Arg]:
    return [
        placement(default),
        Arg("--cwd DIR", cwd, "path"),
        Arg("--label TEXT", "A name to find the pane by"),
        ENV,
        Arg("--launch COMMAND", "A command line to run; the shell stays when it ends"),
        Arg("--template NAME", "Open this template's panes", offers="templates"),
    ]


def shape(fields: str = "") -> Shape:
    return record(f"{fields} pane workspace panes", panes=ROWS)


def folder(call: Call) -> str:
    return os.path.normpath(os.path.join(call.cwd, call["cwd"] or ""))


def is_asked(call: Call) -> bool:
    return any(call[key] for key in ("at", "label", "env", "launch", "template"))


def prepare(call: Call, default: str, cwd: str) -> Opening:
    """A template's name is looked for from `cwd`. Its file, like any path typed, starts at the caller's."""
    env, template = variables(call), None
    if call["template"]:
        from cyberlegion.mux import templates

        is_file = call["template"].lower().endswith(".json")
        template = templates.find(call["template"], call.cwd if is_file else cwd, os.environ)
    at = call["at"] or default
    return Opening(
        whereabouts(call), at, label=call["label"], env=env, launch=call["launch"], template=template
    )


def payload(call: Call, panes: list[Pane]) -> Payload:
    found: Payload = {"pane": panes[0].ref.id, "workspace": panes[0].workspace}
    return found | ({"panes": [locators.describe(pane) for pane in panes]} if call["template"] else {})


def in_worktree(call: Call, opening: Opening, main: str, root: str) -> Payload:
    panes = opening.in_folder(root, main)
    if opening.backend.groups_worktrees and opening.at != "workspace":
        call.suggest("cyber-mux worktree open", root, "--at", "workspace")
    return payload(call, panes)

"""How a launch gets from the spawner to the watcher in the pane.

It goes through a private file, so neither a shell nor the multiplexer's limit on a command's length
touches it. The file is deleted once read, since it may hold keys.
"""

from __future__ import annotations

import json
import os

from cyberlegion.contract.text import reason
from cyberlegion.legion import harnesses
from cyberlegion.legion.harnesses import variables
from cyberlegion.legion.harnesses.launching import Launch
from cyberlegion.legion.hub.bells import file_name
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.units.caller import ID_VARIABLE
from cyberlegion.legion.units.record import Unit
from cyberlegion.mux.hosting import GIVEN_VARIABLE

BRIEF_VARIABLE = "CYBERLEGION_BRIEF"
MAIN_VARIABLE = "CYBERLEGION_MAIN"
PORT_VARIABLE = "CYBERLEGION_PORT"
_LAUNCH_FILE = "launch.json"


class Setup:
    """The shell command to run before the program, and its limit in seconds."""

    # Not a dataclass: that import would slow every spawn.
    def __init__(self, command: str, timeout: float) -> None:
        self.command = command
        self.timeout = timeout


def identity_variables() -> list[str]:
    """Variables that say who or where a process is, which a new unit or server must not inherit."""
    ours = [ID_VARIABLE, BRIEF_VARIABLE, MAIN_VARIABLE, PORT_VARIABLE]
    return [*ours, "CYBER_MUX", "CYBER_MUX_PANE", *harnesses.session_variables()]


def stale_variables(own: dict[str, str]) -> list[str]:
    """What a unit that is launched with `own` must not get from the multiplexer."""
    anothers = os.environ.get(GIVEN_VARIABLE, "").split() if GIVEN_VARIABLE in own else []
    return [*identity_variables(), *variables.superseded(own), *anothers]


def folder(hub: Hub, unit_id: str) -> str:
    return os.path.join(hub.root, "units", file_name(unit_id))


def path_of(hub: Hub, unit_id: str) -> str:
    return os.path.join(folder(hub, unit_id), _LAUNCH_FILE)


def add_variables(launch: Launch, unit: Unit, callers: dict[str, str]) -> None:
    """Those that are known only once the unit is recorded and placed. `--env` outranks them."""
    # A proxy that is set for the unit must not be outranked by the caller's in another spelling.
    superseded = variables.superseded(launch.env)
    launch.env = {name: value for name, value in callers.items() if name not in superseded} | launch.env
    launch.env.setdefault(PORT_VARIABLE, str(unit.port))
    if unit.repo:
        launch.env.setdefault(MAIN_VARIABLE, unit.repo)


def write(hub: Hub, unit_id: str, launch: Launch, setup: Setup | None = None) -> None:
    place = hub.folder("units", file_name(unit_id))
    stored = {"argv": launch.argv, "env": launch.env, "setup": vars(setup) if setup else None}
    files = {**launch.files, _LAUNCH_FILE: json.dumps(stored)}
    try:
        for name, text in files.items():
            path = os.path.join(place, name)
            os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
            with open(
                path, "w", encoding="utf-8", opener=lambda path, flags: os.open(path, flags, 0o600)
            ) as file:
                file.write(text)
        for name, target in launch.links.items():
            path = os.path.join(place, name)
            os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
            if target.endswith("/"):
                os.makedirs(target, 0o700, exist_ok=True)
            os.symlink(target, path)
    except OSError as error:
        raise hub.unwritable(reason(error)) from None


def take(hub: Hub, unit_id: str) -> tuple[list[str], dict[str, str], Setup | None]:
    """The program's arguments and variables, and what is to run first."""
    path = path_of(hub, unit_id)
    with open(path, encoding="utf-8") as file:
        stored = json.load(file)
    os.unlink(path)
    return stored["argv"], stored["env"], Setup(**stored["setup"]) if stored.get("setup") else None

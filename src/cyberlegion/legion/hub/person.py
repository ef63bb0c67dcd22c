"""Where the person's own git settings are, for the notifier, whose starter may have any `HOME`."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping

from cyberlegion.legion.hub import values
from cyberlegion.legion.hub.database import Hub

_NAME = "person.variables"
_VARIABLES = ("HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")


def note_if_first(hub: Hub) -> None:
    """Whoever begins a team is the person, or was started by them."""
    if values.get(hub, _NAME) is None:
        note(hub, os.environ)


def note(hub: Hub, env: Mapping[str, str]) -> None:
    values.put(hub, _NAME, json.dumps({name: env.get(name) for name in _VARIABLES}))


def variables(hub: Hub) -> dict[str, str | None]:
    """None is for one that was unset. Empty if that home is not there, as on another machine."""
    noted: dict[str, str | None] = json.loads(values.get(hub, _NAME) or "{}")
    return noted if os.path.isdir(noted.get("HOME") or "") else {}

"""`admin backup`: a copy of the hub at one instant, taken while it is in use, that opens as a hub."""

from __future__ import annotations

import os

from cyberlegion.contract.errors import CodedError, command_line
from cyberlegion.contract.shape import Payload
from cyberlegion.legion.admin import checking, landings
from cyberlegion.legion.approvals import states as approvals
from cyberlegion.legion.hub import turns
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.lifecycle import states
from cyberlegion.legion.link import state


def back_up(hub: Hub, folder: str) -> Payload:
    """The copy appears whole or not at all, and never replaces anything."""
    if not os.path.exists(hub.path):
        raise CodedError(
            "path-not-found", f"there is no hub at {hub.root} to back up", ["cyberlegion mux doctor"]
        )
    if os.path.lexists(folder) and (not os.path.isdir(folder) or os.listdir(folder)):
        raise CodedError(
            "path-exists",
            f"{folder} exists and is not an empty folder; a backup replaces nothing",
            [command_line("cyberlegion admin backup", f"{folder}.2")],
        )
    checking.require_intact(hub)
    copy = Hub(folder)
    try:
        copy.create_from(hub)
        turns.clear_log(hub)
        states.leave_to_original(copy, hub)
        approvals.close_all(copy, None, "the hub is a backup, made while it waited")
        landings.cancel_all(copy)
        state.forget_identity(copy)
        counts = {table: copy.value(f"SELECT count(*) FROM {table}") for table in ("units", "messages")}
    finally:
        copy.close()
    return {"path": folder, **counts, "bytes": os.path.getsize(copy.path)}

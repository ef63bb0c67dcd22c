"""Whether the disks and the hub have room for another unit. The owner is told once while they have not."""

from __future__ import annotations

import math
import os
import time

from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.lifecycle import owners
from cyberlegion.legion.mail import notices
from cyberlegion.legion.tasks.notices import owner_of
from cyberlegion.legion.tasks.record import Plan

# What is kept free, so that the running units can commit and the hub can record it.
_BYTES, _FILES = 64 << 20, 1000
# For how many seconds others may keep the hub full before the owner hears of it.
PATIENCE = 300.0


def shortage(hub: Hub, plan: Plan) -> str | None:
    """A folder whose disk is all but full. Worktrees are made beside the repository."""
    for folder in (hub.root, plan.repo, os.path.dirname(plan.repo)):
        try:
            disk = os.statvfs(folder)
        except OSError:
            continue
        if disk.f_bavail * disk.f_frsize < _BYTES or (disk.f_files and disk.f_favail < _FILES):
            return folder
    return None


def check(hub: Hub, plan: Plan) -> bool:
    topic = f"disk {plan.id}"
    folder = shortage(hub, plan)
    if folder is None:
        notices.withdraw(hub, None, topic)
    elif not _is_told(hub, topic):
        body = (
            f"The disk that holds {folder} is all but full, so the plan {plan.name} starts no new units. "
            f"Nothing is lost. It goes on by itself once {_BYTES >> 20} MiB and {_FILES} inodes are free."
        )
        subject = f"Plan {plan.name} waits for disk space"
        owners.announce(hub, owner_of(hub, plan), subject, body, folder=plan.repo, topic=topic)
    return folder is None


class Crowding:
    """A plan that has no unit of its own to wait for, since those of others fill the hub."""

    def __init__(self) -> None:
        self._since = math.inf

    def note(self, hub: Hub, plan: Plan, *, is_shut_out: bool) -> None:
        topic = f"crowding {plan.id}"
        if not is_shut_out:
            self._since = math.inf
            notices.withdraw(hub, None, topic)
            return
        self._since = min(self._since, time.monotonic())
        if time.monotonic() - self._since >= PATIENCE and not _is_told(hub, topic):
            body = (
                f"Other units take all the places that cyberlegion.maxUnits allows, so the plan {plan.name} "
                "can start nothing. It goes on once one of them ends. See them: cyberlegion unit who"
            )
            subject = f"Plan {plan.name} waits for room in the hub"
            owners.announce(hub, owner_of(hub, plan), subject, body, folder=plan.repo, topic=topic)


def _is_told(hub: Hub, topic: str) -> bool:
    return bool(hub.value("SELECT 1 FROM notices WHERE unit ISNULL AND topic = ?", topic))

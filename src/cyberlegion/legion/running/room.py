"""Whether the disks have room for another unit. The owner is told once while they have not."""

from __future__ import annotations

import os

from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.lifecycle import owners
from cyberlegion.legion.mail import notices
from cyberlegion.legion.tasks.notices import owner_of
from cyberlegion.legion.tasks.record import Plan

# What is kept free, so that the running units can commit and the hub can record it.
_BYTES, _FILES = 64 << 20, 1000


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
    elif not hub.value("SELECT 1 FROM notices WHERE unit ISNULL AND topic = ?", topic):
        body = (
            f"The disk that holds {folder} is all but full, so the plan {plan.name} starts no new units. "
            f"Nothing is lost. It goes on by itself once {_BYTES >> 20} MiB and {_FILES} inodes are free."
        )
        subject = f"Plan {plan.name} waits for disk space"
        owners.announce(hub, owner_of(hub, plan), subject, body, folder=plan.repo, topic=topic)
    return folder is None

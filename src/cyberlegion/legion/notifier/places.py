"""Whose settings count for a message: those of the repository that it concerns, else the standing unit's."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from itertools import product

from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.mail.messages import Message
from cyberlegion.legion.settings import Settings
from cyberlegion.legion.units import queries
from cyberlegion.legion.units.record import Unit


class Places:
    """Reads each folder's settings once. `persons` is from `person.variables`."""

    def __init__(self, persons: Mapping[str, str | None]) -> None:
        is_ours = all(os.environ.get(name) == value for name, value in persons.items())
        self._homes = [persons] if is_ours else [persons, {}]
        self._read: dict[tuple[int, str], Settings] = {}

    def setting(self, key: str, folders: Iterable[str | None]) -> tuple[Settings, str]:
        """The first of the folders that has the key, with its settings.

        The person's global ones hold in any. Failing all those, the ones that this process finds do.
        """
        existing = [each for each in folders if each and os.path.isdir(each)] or [os.sep]
        for (home, variables), folder in product(enumerate(self._homes), existing):
            if (home, folder) not in self._read:
                self._read[home, folder] = Settings(folder, variables)
            if self._read[home, folder].has(key):
                break
        return self._read[home, folder], folder


def of_message(hub: Hub, message: Message, recipient: Unit) -> list[str | None]:
    given, unit_id = None, message.sender
    if rows := hub.rows("SELECT folder, unit FROM notices WHERE message = ? LIMIT 1", message.id):
        given, unit_id = rows[0]
    elif message.kind == "notice":
        unit_id = hub.value("SELECT unit FROM approvals WHERE id = ?", message.thread)
    unit = queries.get(hub, unit_id)
    return [given, unit.repo if unit and not unit.host else None, recipient.repo or recipient.cwd]

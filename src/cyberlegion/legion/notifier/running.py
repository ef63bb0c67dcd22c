"""Working through the queue of `notify`.

One command's runs follow each other, so that messages arrive in order. But a run that is slow stops
holding up the next, and no command ever holds up another. Only the main thread uses the hub.
"""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable

from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.shape import Payload
from cyberlegion.legion.hub import person
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.mail import queries as mail_queries
from cyberlegion.legion.notifier import command, places, queue
from cyberlegion.legion.units import copies, liveness, queries
from cyberlegion.mux import ending
from cyberlegion.mux.git import overlaid

_SLOW = 2.0
_MOST_AT_ONCE = 8


class _Run(threading.Thread):
    def __init__(
        self,
        entry: queue.Entry,
        text: str,
        folder: str,
        message: Payload,
        root: str,
        env: dict[str, str],
        on_end: Callable[[], None],
    ) -> None:
        super().__init__()
        self.entry = entry
        self.text = text
        self.since = time.monotonic()
        self.process: str | None = None
        self.has_begun = threading.Event()
        self.has_ended = False
        self.is_cancelled = False
        self.error: str | None = "it could not be run"
        self._arguments = text, folder, message, root, env
        self._on_end = on_end

    def run(self) -> None:
        try:
            self.error = command.run(
                *self._arguments, on_start=self._note_start, is_cancelled=lambda: self.is_cancelled
            )
        finally:
            self.has_ended = True
            self.has_begun.set()
            self._on_end()

    def _note_start(self, pid: int) -> None:
        self.process = liveness.stamp_of(pid)
        self.has_begun.set()


class Runner:
    """A run that is cut short by leaving the `with` is made again by the next notifier."""

    def __init__(self, hub: Hub, on_end: Callable[[], None]) -> None:
        self._hub = hub
        self._on_end = on_end
        self._runs: dict[str, _Run] = {}
        # For each message that waits for its turn, the command that it waits for.
        self._waiting: dict[str, str] = {}

    def __enter__(self) -> Runner:
        """Ends what a notifier that was killed has left running."""
        for entry in queue.begun(self._hub):
            process = liveness.probe(entry.process)[1]
            message = mail_queries.header(self._hub, entry.message)
            recipient = queries.get(self._hub, message.recipient) if message else None
            if process and not (recipient and copies.is_elsewhere(self._hub, recipient)):
                ending.end(ending.family(process.pid), 0)
            queue.begin(self._hub, entry.message, None)
        return self

    def __exit__(self, *_: object) -> None:
        for run in self._runs.values():
            run.is_cancelled = True
        for run in self._runs.values():
            run.join()

    @property
    def is_busy(self) -> bool:
        return bool(self._runs)

    def attend(self) -> None:
        hub = self._hub
        for run in [run for run in self._runs.values() if run.has_ended]:
            if run.error:
                queue.fail(hub, run.entry, run.error)
            else:
                queue.drop(hub, [run.entry.message])
            del self._runs[run.entry.message]
        queue.drop_read_failures(hub)
        settings, needless = places.Places(person.variables(hub)), []
        for entry in queue.due(hub):
            if entry.message in self._runs or not self._has_room(self._waiting.get(entry.message)):
                continue
            self._waiting.pop(entry.message, None)
            try:
                if not self._take_up(entry, settings):
                    needless.append(entry.message)
            except CodedError as error:
                if error.code.startswith("hub-"):
                    raise
                queue.fail(hub, entry, error.message)
        if needless:
            queue.drop(hub, needless)

    def _take_up(self, entry: queue.Entry, settings: places.Places) -> bool:
        """False if there is nothing to run, now or later."""
        hub = self._hub
        header = mail_queries.header(hub, entry.message)
        recipient = queries.get(hub, header.recipient) if header else None
        if not (header and recipient) or recipient.is_closed or (entry.is_old_news and not entry.failures):
            return False
        if copies.is_elsewhere(hub, recipient):
            return False
        found, folder = settings.setting("notify", places.of_message(hub, header, recipient))
        if (text := found.notify) is None:
            return False
        if not self._has_room(text):
            self._waiting[entry.message] = text
        elif message := mail_queries.get(hub, entry.message):
            env = overlaid(os.environ, found.variables)
            run = self._runs[entry.message] = _Run(
                entry, text, folder, message.describe(), hub.root, env, self._on_end
            )
            run.start()
            run.has_begun.wait()
            queue.begin(hub, entry.message, run.process)
        return True

    def _has_room(self, text: str | None) -> bool:
        ages = [time.monotonic() - run.since for run in self._runs.values() if run.text == text]
        return len(ages) < _MOST_AT_ONCE and all(age > _SLOW for age in ages)

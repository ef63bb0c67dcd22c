"""Noticing that JetStream has lost items, and having them sent again. Requests travel in the rosters.

A loss shows as a gap before a later item, or as a roster that counts items which our empty stream never
gave us. Asking needlessly does no harm, since repeats are dropped.
"""

from __future__ import annotations

import time

from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.ids import mint
from cyberlegion.legion.link import arrivals, outbox
from cyberlegion.legion.link.wire import Document

_ASK_EVERY = 5.0


class Losses:
    def __init__(self, hub: Hub, name: str, epoch: str) -> None:
        self._hub = hub
        self._name = name
        self._epoch = epoch
        # For our roster: a fresh token for each time that we ask a host.
        self.requests: dict[str, str] = {}
        self._asked_at: dict[str, float] = {}
        # By host: its epoch, how far it says that it has got, and when we heard so.
        self._promised: dict[str, tuple[str, int, float]] = {}
        self._wanted: dict[str, tuple[int, str]] = {}

    def hear(self, host: str, roster: Document) -> None:
        if roster["taken"] is None:
            outbox.confirm(self._hub, host, None)
            self._promised.pop(host, None)
            return
        epoch, number = roster["taken"].get(self._name, (None, 0))
        taken = number if epoch == self._epoch else 0
        outbox.confirm(self._hub, host, taken)
        if request := (roster["again"] or {}).get(self._name):
            self._wanted[host] = taken, request
        promise = roster["epoch"], (roster["handed"] or {}).get(self._name, 0)
        if self._promised.get(host, ())[:2] != promise:
            self._promised[host] = *promise, time.monotonic()

    def ask(self, host: str) -> None:
        if time.monotonic() >= self._asked_at.get(host, 0):
            self.requests[host], self._asked_at[host] = mint(), time.monotonic() + _ASK_EVERY

    def note_empty(self, since: float) -> None:
        """Our stream has given us all that it held at that time."""
        for host, (epoch, number, heard_at) in self._promised.items():
            if heard_at < since and number > arrivals.taken_up_to(self._hub, host, epoch):
                self.ask(host)

    def meet_requests(self) -> dict[str, int]:
        """Call while nothing is being forwarded. For each host that asked, how many items go again."""
        counts = {host: outbox.send_again(self._hub, host, *wanted) for host, wanted in self._wanted.items()}
        self._wanted.clear()
        return {host: count for host, count in counts.items() if count}

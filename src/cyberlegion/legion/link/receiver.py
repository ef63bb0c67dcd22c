"""The link's way in: from this host's stream into the hub. NATS is acked only after the hub has committed.

Each connection makes its consumer anew, so delivery starts at the oldest unacked message. Any sign
of a gap or a redelivery ends the connection, and so order never depends on a timer.
"""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import Callable

from nats.aio.msg import Msg
from nats.js import JetStreamContext, api
from nats.js.errors import NotFoundError

from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.link import arrivals, wire
from cyberlegion.legion.link.losses import Losses
from cyberlegion.legion.link.wire import Malformed, Part
from cyberlegion.legion.mail.messages import Message
from cyberlegion.legion.units.record import Unit
from cyberlegion.legion.wake import delivery

_CONSUMER = "hub"
_BATCH = 100
_IDLE = 5.0


class OutOfStep(Exception):
    """The server's idea of what we have been given is not ours."""


class Receiver:
    """`on_stored` is called after each batch, and `on_set_aside` with each file and why."""

    def __init__(
        self,
        hub: Hub,
        name: str,
        losses: Losses,
        on_stored: Callable[[], None],
        on_set_aside: Callable[[str, str], None],
    ) -> None:
        self._hub = hub
        self._name = name
        self._losses = losses
        self._on_stored = on_stored
        self._on_set_aside = on_set_aside
        # The parts of each host's unfinished item. They stay unacked, so NATS has them if we are killed.
        # Those under a number already taken are kept apart, so that a late repeat displaces nothing.
        self._unfinished: dict[tuple[str, bool], list[tuple[Part, Msg]]] = {}

    async def run(self, js: JetStreamContext) -> None:
        stream = wire.inbox_stream(self._name)
        with contextlib.suppress(NotFoundError):
            await js.delete_consumer(stream, _CONSUMER)
        config = api.ConsumerConfig(
            durable_name=_CONSUMER, ack_policy=api.AckPolicy.EXPLICIT, ack_wait=3600, max_ack_pending=-1
        )
        await js.add_consumer(stream, config)
        pull = await js.pull_subscribe_bind(_CONSUMER, stream)
        delivered, more = 0, 0
        while True:
            began = time.monotonic()
            try:
                batch = await pull.fetch(min(max(more, 1), _BATCH), timeout=_IDLE)
            except TimeoutError:
                info, more = await pull.consumer_info(), 0
                has_all = not info.delivered or info.delivered.consumer_seq == delivered
                if not (has_all or pull.pending_msgs):
                    raise OutOfStep from None
                if has_all and not info.num_pending:
                    self._losses.note_empty(began)
                continue
            for message in batch:
                delivered, more = delivered + 1, message.metadata.num_pending
                if (message.metadata.sequence.consumer, message.metadata.num_delivered) != (delivered, 1):
                    raise OutOfStep
            await self._store(batch)
            if not more:
                self._losses.note_empty(began)

    async def _store(self, batch: list[Msg]) -> None:
        done: list[Msg] = []
        with self._hub.transaction():
            stored = [found for message in batch if (found := self._take(message, done))]
        for message, unit in stored:
            delivery.ring(self._hub, message, unit)
        self._on_stored()
        for each in done:
            await each.ack()
        await asyncio.sleep(0)

    def _take(self, message: Msg, done: list[Msg]) -> tuple[Message, Unit] | None:
        """Adds to `done` the NATS messages that are finished with."""
        whole = [message]
        try:
            host, part = wire.source_of(message.subject), Part(message.data)
            if host == self._name:
                raise Malformed("it claims to come from this host")
            parts = self._gather(host, part, message, done)
            whole = [each for _, each in parts]
            if not parts:
                return None
            data = {each.index: each.data for each, _ in parts}
            try:
                if len(data) < part.count:
                    raise Malformed("it is too large")
                item = wire.item(b"".join(data[index] for index in range(part.count)))
            except Malformed:
                arrivals.pass_over(self._hub, host, part.epoch, part.number)
                raise
            return arrivals.take(self._hub, host, part.epoch, part.number, item)
        except arrivals.Gap:
            self._losses.ask(host)
            return None
        except Malformed as why:
            self._set_aside(whole, str(why))
            return None
        finally:
            done += whole

    def _gather(self, host: str, part: Part, message: Msg, done: list[Msg]) -> list[tuple[Part, Msg]]:
        """All the parts of the item that this one completes, or none yet."""
        is_old = part.number <= arrivals.taken_up_to(self._hub, host, part.epoch)
        if not is_old:
            done += [each for _, each in self._unfinished.pop((host, True), [])]
        parts = self._unfinished.pop((host, is_old), [])
        if parts and _item_of(parts[0][0]) != _item_of(part):
            if not is_old:
                self._set_aside([each for _, each in parts], "its other parts never came")
            done += [each for _, each in parts]
            parts = []
        parts.append((part, message))
        sizes = {each.index: len(each.data) for each, _ in parts}
        if len(sizes) == part.count or sum(sizes.values()) > wire.LARGEST:
            return parts
        self._unfinished[host, is_old] = parts
        return []

    def _set_aside(self, messages: list[Msg], why: str) -> None:
        path = arrivals.set_aside(self._hub, messages[0].subject, why, [each.data for each in messages])
        self._on_set_aside(path, why)


def _item_of(part: Part) -> tuple[str, int, int]:
    return part.epoch, part.number, part.count

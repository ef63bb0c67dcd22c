"""The link: forwards the outbox, takes in mail, and swaps rosters, until it is stopped.

All that it knows is in the hub or in JetStream. So any fault is met in one way, by dropping the
connection and starting afresh, and being killed is no different. If the hub is replaced, as by a
restore, the link starts again on the new one, which inherits the name.
"""

from __future__ import annotations

import asyncio
import contextlib
import signal
import time
from collections.abc import AsyncIterator, Callable
from typing import Any

import nats.errors
import nats.js.errors
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js import JetStreamContext

from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.shape import Payload
from cyberlegion.contract.times import now
from cyberlegion.legion.hub import bells, values
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.locks import Lock
from cyberlegion.legion.link import outbox, rosters, server, state, wire
from cyberlegion.legion.link.losses import Losses
from cyberlegion.legion.link.receiver import Receiver
from cyberlegion.legion.units.addresses import LINK, NAME_SETTING

# Seconds. Sends ring us; receipts and changes to the roster are found by looking.
_LOOK_EVERY = 0.5
_HEARTBEAT = 30.0
_LONGEST_PAUSE = 5.0
_ANSWER_WITHIN = 4.0
# Of the server's payload limit, this much is left for headers.
_HEADROOM = 256
_FATAL = ("host-taken", "hub-corrupt", "hub-too-new", "hub-replaced")


class Relay:
    """`report` is given each event. With `force`, the name is taken from the hub that holds it, once."""

    def __init__(
        self, hub: Hub, name: str, servers: server.Servers, report: Callable[[Payload], None], *, force: bool
    ) -> None:
        self._hub = hub
        self._name = name
        self._servers = servers
        self._on_event = report
        self._force = force
        self._identity = state.identity(hub)
        self._predecessor: str | None = None
        self._losses = Losses(hub, name, self._identity)
        self._state: tuple[str, str] | None = None
        self._rung = asyncio.Event()
        # Rosters that speak of mail which has not arrived yet, and when they were sent.
        self._early: dict[str, tuple[wire.Document, int]] = {}
        self._retry_at: dict[str, float] = {}

    def run(self) -> None:
        """Returns on SIGTERM or Ctrl-C."""
        with contextlib.suppress(asyncio.CancelledError):
            asyncio.run(self._follow_hub())

    async def _follow_hub(self) -> None:
        loop, task = asyncio.get_running_loop(), asyncio.current_task()
        assert task
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, task.cancel)
        while not task.cancelling():
            try:
                await self._serve_hub()
            except CodedError as error:
                if error.code != "hub-replaced":
                    raise
                self._enter("disconnected", "the hub was moved or replaced")
                await self._await_new_hub()

    async def _serve_hub(self) -> None:
        # Outbox numbers and rosters that we remember are this file's, and would damage another.
        self._hub.pin()
        with Lock(self._hub, LINK, "lock") as lock:
            if not lock.hold():
                message = "this hub's link is running already"
                raise CodedError("link-running", message, ["cyberlegion mux doctor"])
            values.put(self._hub, state.STATE_SETTING, "connecting")
            with bells.Listener(self._hub, LINK, LINK) as bell:
                try:
                    await self._keep_connected(bell)
                finally:
                    asyncio.get_running_loop().remove_reader(bell.fileno())

    async def _await_new_hub(self) -> None:
        self._hub.close()
        self._hub = Hub(self._hub.root, creates=False)
        self._predecessor = self._predecessor or self._identity
        self._early.clear()
        while True:
            await asyncio.sleep(_LOOK_EVERY)
            try:
                if self._hub.exists():
                    self._identity = state.identity(self._hub)
                    self._losses = Losses(self._hub, self._name, self._identity)
                    return
            except CodedError as error:
                # It may be half copied.
                if error.code not in ("hub-corrupt", "hub-replaced"):
                    raise

    async def _keep_connected(self, bell: bells.Listener) -> None:
        loop, task = asyncio.get_running_loop(), asyncio.current_task()
        assert task
        loop.add_reader(bell.fileno(), self._hear_bell, bell)
        attempt, pause = 0, 0.05
        # The client both swallows cancellations and makes its own, so only the task knows of a signal.
        while not task.cancelling():
            began = time.monotonic()
            try:
                await self._serve(attempt)
            except (Exception, asyncio.CancelledError) as fault:
                if task.cancelling():
                    return
                if isinstance(fault, CodedError) and fault.code in _FATAL:
                    raise
                self._enter("disconnected", server.cause(fault))
            pause = 0.05 if time.monotonic() - began > _HEARTBEAT else min(pause * 2, _LONGEST_PAUSE)
            attempt += 1
            await asyncio.sleep(pause)

    def _hear_bell(self, bell: bells.Listener) -> None:
        bell.wait(0)
        self._rung.set()

    async def _serve(self, attempt: int) -> None:
        client = await self._servers.connect(attempt, self._name)
        tasks: list[asyncio.Task[Any]] = []
        try:
            js = client.jetstream(timeout=_ANSWER_WITHIN)
            await server.claim(js, self._name, self._identity, force=self._force, heir_of=self._predecessor)
            self._force, self._predecessor = False, None
            values.put(self._hub, NAME_SETTING, self._name)
            live = await client.subscribe(wire.ROSTERS)
            await self._load_rosters(js)
            self._enter("connected", server.shown(self._servers.urls[attempt % len(self._servers.urls)]))
            receiver = Receiver(
                self._hub, self._name, self._losses, self._settle_rosters, self._note_set_aside
            )
            jobs = (receiver.run(js), self._send(client, js), self._follow_rosters(live.messages))
            tasks = [asyncio.create_task(job) for job in jobs]
            for finished in (await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED))[0]:
                finished.result()
            raise ConnectionError
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            with contextlib.suppress(Exception):
                await asyncio.wait_for(client.close(), 1)

    async def _send(self, client: Client, js: JetStreamContext) -> None:
        told, told_at, looked_at, version = b"", 0.0, 0.0, None
        while client.is_connected:
            self._rung.clear()
            for host, count in self._losses.meet_requests().items():
                self._report("resending", f"{count} items never reached {host}, and go again")
            more = [await self._forward(client, js, host) for host in outbox.hosts(self._hub)]
            if time.monotonic() - looked_at >= _LOOK_EVERY:
                looked_at, before = time.monotonic(), version
                version = self._hub.version(), dict(self._losses.requests)
                is_due = looked_at - told_at >= _HEARTBEAT
                if is_due or version != before:
                    ours = rosters.ours(self._hub, self._name, self._identity)
                    ours["again"] = self._losses.requests
                    roster = rosters.fitted(ours, client.max_payload - _HEADROOM) or b""
                    if is_due:
                        await server.claim(js, self._name, self._identity, force=False)
                    if is_due or roster != told:
                        if roster:
                            await js.publish(wire.roster_subject(self._name), roster)
                        else:
                            self._report("ignored", "our roster is over the server's max_payload; raise that")
                        told, told_at = roster, looked_at if is_due else told_at
            if not any(more):
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_LOOK_EVERY):
                        await self._rung.wait()

    async def _forward(self, client: Client, js: JetStreamContext, host: str) -> bool:
        """Hand over the next items for one host, each only once the last is stored. True if it got on."""
        if time.monotonic() < self._retry_at.get(host, 0):
            return False
        done = None
        last, is_kept = outbox.handed(self._hub).get(host, 0), outbox.confirms(self._hub, host)
        try:
            for number, seq, receipt in outbox.waiting(self._hub, host):
                item = outbox.item(self._hub, host, seq, receipt)
                if is_kept:
                    item = item | {"after": done or last}
                for part in wire.split(self._identity, number, item, client.max_payload):
                    await js.publish(wire.mail_subject(self._name, host), part)
                done = number
        except (nats.js.errors.Error, nats.errors.TimeoutError):
            # That host's stream is missing, full or between leaders. The others need not wait for it.
            if host not in self._retry_at:
                self._report("held", f"NATS takes no mail for {host}; it is kept, and tried again")
            self._retry_at[host] = time.monotonic() + 1
        else:
            self._retry_at.pop(host, None)
        finally:
            if done:
                outbox.forget(self._hub, host, done)
        return bool(done)

    async def _load_rosters(self, js: JetStreamContext) -> None:
        info = await js.stream_info(wire.ROSTER_STREAM, subjects_filter=wire.ROSTERS)
        for subject in info.state.subjects or {}:
            stored = await js.get_last_msg(wire.ROSTER_STREAM, subject)
            self._hear(subject, stored.data or b"", int(stored.time.timestamp() * 1000) if stored.time else 0)

    async def _follow_rosters(self, messages: AsyncIterator[Msg]) -> None:
        async for message in messages:
            self._hear(message.subject, message.data, now())

    def _hear(self, subject: str, data: bytes, sent_at: int) -> None:
        try:
            if (host := wire.source_of(subject)) != self._name:
                roster = wire.roster(data)
                outbox.meet(self._hub, host, self._identity, roster["epoch"])
                self._losses.hear(host, roster)
                self._early[host] = roster, sent_at
                self._keep(host)
        except wire.Malformed as why:
            # There is nothing in a roster to lose: the next one replaces it.
            self._report("ignored", f"a roster on {subject}: {why}")

    def _settle_rosters(self) -> None:
        for host, (roster, _) in list(self._early.items()):
            if rosters.is_in_step(self._hub, self._name, host, roster):
                self._keep(host)

    def _keep(self, host: str) -> None:
        roster, sent_at = self._early[host]
        rosters.keep(self._hub, self._name, host, roster, sent_at)
        if rosters.is_in_step(self._hub, self._name, host, roster):
            del self._early[host]

    def _note_set_aside(self, path: str, why: str) -> None:
        self._report("set-aside", f"{path}: {why}")

    def _report(self, event: str, detail: str) -> None:
        # A log on a full disk is no reason to stop carrying mail.
        with contextlib.suppress(Exception):
            self._on_event({"event": event, "detail": detail})

    def _enter(self, event: str, detail: str) -> None:
        if self._state != (event, detail):
            self._state = event, detail
            with contextlib.suppress(CodedError):
                values.put(
                    self._hub, state.STATE_SETTING, event if event == "connected" else f"{event}: {detail}"
                )
            self._report(event, detail)

"""All that the dashboard asks of the hub and the multiplexer.

Each job runs off the UI's thread, on a connection of its own, and fails only with a `CodedError`.
Looks, screens and actions have separate threads, so one that hangs holds up no other kind. A look
changes nothing.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TypeVar

from cyberlegion.commands.call import carry
from cyberlegion.commands.index import LEGION
from cyberlegion.contract.shape import Payload
from cyberlegion.frontends.cli import coded
from cyberlegion.frontends.top.tree import Member, Node, arrange
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.harnesses.screens import rows_of
from cyberlegion.legion.lifecycle import closing
from cyberlegion.legion.mail import mailbox, messages
from cyberlegion.legion.mail.filters import Filter
from cyberlegion.legion.mail.messages import Message
from cyberlegion.legion.mail.sending import Draft
from cyberlegion.legion.units import liveness, panes, roster
from cyberlegion.legion.units.record import Unit
from cyberlegion.legion.wake import delivery

T = TypeVar("T")

INBOX_LIMIT = 200
THREAD_MESSAGES = 30
PREVIEW_CHARS = 400
_LAST_LINES = 100


@dataclass(frozen=True)
class Look:
    """`me` is whose inbox it is. `unread` counts all of theirs, of which `inbox` may hold only part."""

    nodes: list[Node] = field(default_factory=list)
    me: Unit | None = None
    inbox: list[Message] = field(default_factory=list)
    unread: int = 0
    standing: int = 0


class Desk:
    def __init__(
        self, env: Mapping[str, str], cwd: str, *, space: str | None = None, owner: str | None = None
    ) -> None:
        self._env = env
        self._cwd = cwd
        self._space = space
        self._carried = {"space": space} if space else {}
        self._owner = owner
        self._looks = ThreadPoolExecutor(1)
        self._screens = ThreadPoolExecutor(2)
        self._actions = ThreadPoolExecutor(4)
        # What ends this very process, once the unit that it runs in has been closed.
        self.last_acts: list[Callable[[], object]] = []

    def finish(self) -> None:
        """See through every action that was asked for."""
        for pool in (self._looks, self._screens):
            pool.shutdown(wait=False, cancel_futures=True)
        self._actions.shutdown()
        for act in self.last_acts:
            act()

    def command(self, line: str) -> str:
        """One of our commands, as it must be typed to reach this hub."""
        return carry(LEGION, self._carried, line)

    async def look(self) -> Look:
        return await self._run(self._looks, self._look)

    async def threads(self, unit: Unit) -> list[Message]:
        return await self._run(
            self._looks, lambda it: mailbox.involving(it.hub, unit.id, THREAD_MESSAGES, PREVIEW_CHARS + 1)
        )

    async def read(self, me: Unit, message: Message) -> Message:
        return await self._run(self._looks, lambda it: mailbox.read(it.hub, me, message.id))

    async def screen(self, unit: Unit) -> str:
        """Row for row as its pane shows it; for an exited unit, what it showed last."""

        def job(_: Actor) -> str:
            if unit.status == "exited":
                return panes.read(unit, _LAST_LINES)[0]
            backend, ref = panes.reach(unit)
            return "\n".join(row.text.rstrip() for row in rows_of(backend.screen(ref)))

        return await self._run(self._screens, job)

    async def jump(self, unit_id: str) -> str | None:
        """For someone outside the multiplexer, the command that shows the pane."""

        def job(actor: Actor) -> str | None:
            backend, ref = panes.reach(actor.unit(unit_id))
            backend.focus(ref)
            return None if actor.caller.pane_key else backend.attach_command(backend.pane(ref))

        return await self._run(self._actions, job)

    async def send(self, me: Unit, draft: Draft) -> Payload:
        return await self._run(self._actions, lambda it: delivery.send(it, draft)[0], me)

    async def ack(self, me: Unit, message: Message) -> None:
        await self._run(
            self._actions, lambda it: messages.mark_acked(it.hub, mailbox.received(it.hub, me, [message.id]))
        )

    async def close(self, unit_id: str, terms: closing.Terms) -> Payload:
        return await self._run(
            self._actions,
            lambda it: closing.close(it.hub, [it.unit(unit_id)], terms, self.last_acts.append)[0],
        )

    async def _run(self, pool: ThreadPoolExecutor, job: Callable[[Actor], T], me: Unit | None = None) -> T:
        def work() -> T:
            owner = me.id if me and me.status == "standing" else None
            actor = Actor(self._env, self._cwd, space=self._space, owner=owner)
            try:
                return job(actor)
            finally:
                actor.hub.close()

        try:
            return await asyncio.get_running_loop().run_in_executor(pool, work)
        except Exception as cause:
            raise coded(cause, LEGION, self._carried) from None

    def _look(self, actor: Actor) -> Look:
        hub = actor.hub
        units, _ = roster.listed(hub, pruned=False, limit=None)
        standing = [unit for unit in units if unit.status == "standing"]
        me = self._person(actor, standing)
        waiting = mailbox.unread_by_sender(hub, me) if me else {}
        nodes = arrange(
            [
                Member(
                    unit, liveness.status(unit), mailbox.unread_count(hub, unit.id), waiting.get(unit.id, 0)
                )
                for unit in units
            ]
        )
        if me is None:
            return Look(nodes, standing=len(standing))
        inbox, _ = mailbox.inbox(hub, me, Filter(), unread_only=False, limit=INBOX_LIMIT, chars=PREVIEW_CHARS)
        return Look(nodes, me, inbox, sum(waiting.values()), len(standing))

    def _person(self, actor: Actor, standing: list[Unit]) -> Unit | None:
        if self._owner:
            return next((unit for unit in standing if self._owner in (unit.id, unit.handle)), None)
        if len(standing) == 1:
            return standing[0]
        return next((unit for unit in standing if unit.handle == "owner"), None) or actor.find_me()

"""All that the dashboard asks of the hub and the multiplexer.

Each job runs off the UI's thread, on a connection of its own, and fails only with a `CodedError`.
Looks, screens, diffs and actions have separate threads, so one that hangs holds up no other kind. A look
changes nothing.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import TypeVar

from cyberlegion.commands import LEGION
from cyberlegion.commands.call import carry
from cyberlegion.contract.shape import Payload
from cyberlegion.frontends.cli import coded
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.mail.messages import Message
from cyberlegion.legion.operations import (
    approving,
    ending,
    landing,
    reading,
    reviewing,
    screens,
    sending,
    supervising,
    task_views,
    tasks,
)
from cyberlegion.legion.units.record import Unit

T = TypeVar("T")

INBOX_LIMIT = 200
THREAD_MESSAGES = 30
PREVIEW_CHARS = 400
PATCH_CHARS = 500_000
QUEUE_LIMIT = 200
TASK_LIMIT = 500


class Jobs:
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
        self._reviews = ThreadPoolExecutor(2)
        self._actions = ThreadPoolExecutor(4)
        # What ends this very process, once the unit that it runs in has been closed.
        self.last_acts: list[Callable[[], object]] = []

    def finish(self) -> None:
        """See through every action that was asked for."""
        for pool in (self._looks, self._screens, self._reviews):
            pool.shutdown(wait=False, cancel_futures=True)
        self._actions.shutdown()
        for act in self.last_acts:
            act()

    def command(self, line: str) -> str:
        """One of our commands, as it must be typed to reach this hub."""
        return carry(LEGION, self._carried, line)

    async def look(self) -> supervising.Overview:
        return await self._run(
            self._looks,
            lambda it: supervising.overview(it, self._owner, limit=INBOX_LIMIT, chars=PREVIEW_CHARS),
        )

    async def threads(self, unit: Unit) -> list[Message]:
        return await self._run(
            self._looks,
            lambda it: supervising.correspondence(
                it, unit.id, limit=THREAD_MESSAGES, chars=PREVIEW_CHARS + 1
            ),
        )

    async def read(self, me: Unit, message: Message) -> Message:
        return await self._run(self._looks, lambda it: reading.read(it, message.id), me)

    async def screen(self, unit: Unit) -> str:
        return await self._run(self._screens, lambda it: screens.picture(it, unit.id))

    async def jump(self, unit_id: str, lend: Callable[[], AbstractContextManager[object]] | None) -> Payload:
        return await self._run(self._actions, lambda it: screens.focus(it, unit_id, lend))

    async def send(self, me: Unit, target: Unit | Message, body: str) -> Payload:
        """Mail to a unit, or the answer to a message."""
        if isinstance(target, Unit):
            return await self._run(self._actions, lambda it: sending.send(it, [target.id], body)[0], me)
        return await self._run(self._actions, lambda it: sending.reply(it, target.id, body), me)

    async def ack(self, me: Unit, message: Message) -> None:
        await self._run(self._actions, lambda it: reading.ack(it, [message.id]).confirm(), me)

    async def allow(self, request_id: str) -> None:
        await self._run(self._actions, lambda it: approving.allow(it, request_id))

    async def deny(self, request_id: str, reason: str | None) -> None:
        await self._run(self._actions, lambda it: approving.deny(it, request_id, reason))

    async def close(self, unit_id: str, way_out: str | None) -> Payload:
        """`way_out` is one of those that an earlier attempt's error named."""
        chosen = {way_out: True} if way_out else {}
        return await self._run(
            self._actions, lambda it: ending.close(it, [unit_id], self.last_acts.append, **chosen)[0]
        )

    async def diff(self, unit: Unit) -> Payload:
        return await self._run(self._reviews, lambda it: reviewing.diff(it, unit.id, PATCH_CHARS))

    async def landing_terms(self, unit: Unit) -> Payload:
        return await self._run(self._reviews, lambda it: landing.terms(it, unit.id))

    async def land(self, unit: Unit, terms: Payload, *, commit: bool) -> Payload:
        """On those terms, as the one whose inbox is on show, which then gets the outcome."""
        chosen = {"onto": terms["onto"], "check": terms["check"], "no_check": not terms["check"]}
        me = (await self.look()).me
        return await self._run(
            self._actions, lambda it: landing.add(it, [unit.id], commit=commit, **chosen)[0], me
        )

    async def landings(self) -> list[Payload]:
        return await self._run(self._looks, lambda it: landing.everyones(it, QUEUE_LIMIT))

    async def landing(self, landing_id: str) -> Payload:
        return await self._run(self._looks, lambda it: landing.as_recorded(it, landing_id))

    async def cancel_landing(self, landing_id: str) -> Payload:
        me = (await self.look()).me
        return await self._run(self._actions, lambda it: landing.cancel(it, landing_id), me)

    async def tasks(self) -> list[Payload]:
        return await self._run(self._looks, lambda it: task_views.everyones(it, TASK_LIMIT))

    async def task(self, task_id: str) -> Payload | None:
        return await self._run(self._looks, lambda it: task_views.as_recorded(it, int(task_id)))

    async def retry_task(self, task: Payload) -> Payload:
        return await self._change_task(tasks.retry, task)

    async def cancel_task(self, task: Payload) -> Payload:
        return await self._change_task(tasks.cancel, task)

    async def _change_task(self, change: Callable[..., Payload], task: Payload) -> Payload:
        """From within its repository, since a plan's name is unique only there."""
        me = (await self.look()).me
        changed = await self._run(
            self._actions, lambda it: change(it, [task["key"]], plan=task["plan"]), me, task["repo"]
        )
        return dict(changed["tasks"][0])

    async def _run(
        self,
        pool: ThreadPoolExecutor,
        job: Callable[[Actor], T],
        me: Unit | None = None,
        cwd: str | None = None,
    ) -> T:
        def work() -> T:
            owner = me.id if me and me.status == "standing" else None
            actor = Actor(self._env, self._cwd, space=self._space, owner=owner)
            # Only now, since the hub's folder may have been given relative to ours.
            actor.cwd = cwd or actor.cwd
            try:
                return job(actor)
            finally:
                actor.hub.close()

        try:
            return await asyncio.get_running_loop().run_in_executor(pool, work)
        except Exception as cause:
            raise coded(cause, LEGION, self._carried) from None

"""Units and mail, from Python."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from typing import Self

from cyberlegion.contract.errors import CodedError
from cyberlegion.frontends.api import checks
from cyberlegion.frontends.api.records import Closed, Message, Sent, Unit, from_payload
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.lifecycle import registering
from cyberlegion.legion.mail import filters, mailbox, messages, waiting
from cyberlegion.legion.mail.sending import Draft
from cyberlegion.legion.units import roster
from cyberlegion.legion.units.caller import ID_VARIABLE
from cyberlegion.legion.wake import delivery

StrPath = str | os.PathLike[str]


class Legion:
    """An open hub, and who you are in it. Every failure is a `CodedError`. Use one for each thread.

    `space` is the hub's folder, by default the commands' own. You are the unit that a command run
    here would be, or the standing unit `owner`. `cwd` is the folder that you count as being in.
    """

    def __init__(self, space: StrPath | None = None, *, owner: str | None = None, cwd: StrPath = ".") -> None:
        checks.filled(space=_text(space), owner=owner)
        self._env = dict(os.environ)
        self._actor = self._open(os.path.abspath(space) if space else None, os.path.abspath(cwd), owner)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.disconnect()

    def disconnect(self) -> None:
        """Let go of the hub. Units keep running."""
        self._actor.hub.close()

    def register(self, handle: str | None = None, *, standing: bool = False) -> Unit:
        """Become a unit, or with `standing` make a standing one, and act as it from now on."""
        checks.filled(handle=handle)
        actor = self._actor
        if standing:
            unit = registering.register_standing(actor.hub, handle or "owner", actor.cwd)
        else:
            unit = registering.register(actor.hub, actor.caller, actor.cwd, handle=handle)
            self._env[ID_VARIABLE] = unit.id
        self.disconnect()
        self._actor = self._open(actor.hub.root, actor.cwd, unit.id if standing else None)
        return from_payload(Unit, roster.describe(unit))

    def whoami(self) -> Unit:
        return from_payload(Unit, roster.describe(self._actor.me()))

    def units(self) -> list[Unit]:
        """The units that `who` lists."""
        found, _ = roster.listed(self._actor.hub, pruned=False, limit=None)
        return [from_payload(Unit, roster.describe(unit)) for unit in found]

    def spawn(
        self,
        task: str,
        *,
        harness: str | None = None,
        agent: str | None = None,
        model: str | None = None,
        args: Sequence[StrPath] = (),
        env: Mapping[str, str] | None = None,
        handle: str | None = None,
        at: str = "tab",
        cwd: StrPath | None = None,
        branch: str | None = None,
        base: str | None = None,
        report_to: str | None = None,
    ) -> Unit:
        """Start a unit and brief it with `task`. The keywords are `unit spawn`'s flags; `args` is
        its `--`."""
        from cyberlegion.legion.agents import catalog
        from cyberlegion.legion.hub.location import home
        from cyberlegion.legion.lifecycle import spawning
        from cyberlegion.legion.lifecycle.recipe import Recipe

        actor = self._actor
        checks.filled(harness=harness, agent=agent, model=model, cwd=_text(cwd), report_to=report_to)
        if isinstance(args, str):
            raise CodedError("usage-error", "args must be a list of words, not one string")
        definition = catalog.find(agent, actor.cwd, home(actor.env)) if agent else None
        request = spawning.Request(
            Recipe.of(
                definition,
                actor,
                harness=harness,
                model=model,
                args=[os.fspath(word) for word in args],
                env=env,
            ),
            task,
            agent=definition.name if definition else None,
            handle=handle,
            at=at,
            cwd=_text(cwd),
            branch=branch,
            base=base,
            report_to=report_to,
        )
        return from_payload(Unit, roster.describe(spawning.spawn(actor, request)[0]))

    def close(
        self, *units: str | Unit, commit: bool = False, force: bool = False, keep_worktree: bool = False
    ) -> list[Closed]:
        """End units and remove their worktrees, as `unit close` does."""
        from cyberlegion.legion.lifecycle import closing as close_units

        found = [self._actor.unit(ref) for ref in checks.ids("unit", units)]
        terms = close_units.Terms(commit=commit, force=force, keep=keep_worktree)
        last: list[Callable[[], object]] = []
        rows = close_units.close(self._actor.hub, found, terms, last.append)
        for action in last:
            action()
        return [from_payload(Closed, row) for row in rows]

    def send(
        self,
        to: str | Unit | Iterable[str | Unit],
        body: str,
        *,
        subject: str | None = None,
        thread: str | None = None,
        label: str | None = None,
        nudge: bool = True,
    ) -> list[Sent]:
        """One message for each recipient. With `label` you need not be a unit."""
        checks.filled(thread=thread)
        recipients = checks.ids("to", to)
        return self._send(
            Draft(body, to=recipients, subject=subject, thread=thread, label=label, quiet=not nudge)
        )

    def reply(
        self, message: str | Message, body: str, *, subject: str | None = None, nudge: bool = True
    ) -> Sent:
        [original] = checks.ids("message", message)
        return self._send(Draft(body, subject=subject, reply_to=original, quiet=not nudge))[0]

    def inbox(self, *, unread: bool = False, limit: int | None = None) -> list[Message]:
        """Unread mail, oldest first, then acked mail. Consumes nothing."""
        actor = self._actor
        found, _ = mailbox.inbox(actor.hub, actor.me(), filters.Filter(), unread_only=unread, limit=limit)
        return [from_payload(Message, message.describe()) for message in found]

    def ack(self, *received: str | Message) -> None:
        actor = self._actor
        messages.mark_acked(
            actor.hub, mailbox.received(actor.hub, actor.me(), checks.ids("message", received))
        )

    def wait(
        self,
        thread: str | Unit | None = None,
        *,
        sender: str | None = None,
        timeout: float | None = waiting.DEFAULT_TIMEOUT,
        ack: bool = True,
    ) -> Message:
        """The oldest unread message, on `thread` if one is given. A unit stands for the thread of its brief.

        Raises `timed-out` after `timeout` seconds (None: never), or early `unit-gone` or `unit-blocked`.
        With `ack=False` the message stays unread until you ack it, so a crash in between loses nothing.
        """
        return self._wait([] if thread is None else [thread], sender, timeout, ack)[0]

    def wait_all(
        self,
        threads: Iterable[str | Unit],
        *,
        timeout: float | None = waiting.DEFAULT_TIMEOUT,
        ack: bool = True,
    ) -> list[Message]:
        """As `wait`, for one message on each thread, in their order. It takes all of them or none."""
        wanted = [threads] if isinstance(threads, str) else list(threads)
        return self._wait(wanted, None, timeout, ack) if wanted else []

    def _wait(
        self, threads: Sequence[str | Unit], sender: str | None, timeout: float | None, ack: bool
    ) -> list[Message]:
        actor = self._actor
        tokens = checks.ids("thread", [(it.thread or "") if isinstance(it, Unit) else it for it in threads])
        checks.filled(sender=sender)
        wanted = filters.asked(actor, tokens, sender)
        with closing(waiting.Waiter(actor.hub, actor.me().id, wanted, each=True)) as waiter:
            found = waiter.wait(checks.seconds(timeout))
            if ack:
                waiter.consume()
        return [from_payload(Message, {**message.describe(), "read": ack}) for message in found]

    def _send(self, draft: Draft) -> list[Sent]:
        return [from_payload(Sent, row) for row in delivery.send(self._actor, draft)]

    def _open(self, space: str | None, cwd: str, owner: str | None) -> Actor:
        return Actor(self._env, cwd, space=space, owner=owner)


def _text(path: StrPath | None) -> str | None:
    return None if path is None else os.fspath(path)

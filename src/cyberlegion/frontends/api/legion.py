"""Units and mail, from Python."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from typing import Self

from cyberlegion.contract.spelling import respelled
from cyberlegion.frontends.api.arguments import (
    absolute_path,
    id_of,
    path,
    seconds,
    several,
    switch,
    thread_of,
    words,
)
from cyberlegion.frontends.api.plans import PlanMethods
from cyberlegion.frontends.api.records import (
    Approval,
    Closed,
    Diff,
    Landing,
    Message,
    Sent,
    Unit,
    from_payload,
)
from cyberlegion.frontends.api.reports import ReportMethods
from cyberlegion.frontends.api.running import RunMethods
from cyberlegion.frontends.api.tasks import TaskMethods
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.operations import (
    approving,
    ending,
    joining,
    landing,
    reading,
    resuming,
    reviewing,
    sending,
    starting,
    team,
    waiting,
)

StrPath = str | os.PathLike[str]


class Legion(RunMethods, PlanMethods, TaskMethods, ReportMethods):
    """An open hub, and who you are in it. Every failure is a `CodedError`. Use one for each thread.

    `space` is the hub's folder, by default the commands' own. You are the unit that a command run
    here would be, or the standing unit `owner`. `cwd` is the folder that you count as being in.
    """

    def __init__(self, space: StrPath | None = None, *, owner: str | None = None, cwd: StrPath = ".") -> None:
        root = None if space is None else absolute_path(space, "space")
        self._actor = Actor(dict(os.environ), respelled(absolute_path(cwd, "cwd")), space=root, owner=owner)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.disconnect()

    def disconnect(self) -> None:
        """Let go of the hub. Units keep running."""
        self._actor.hub.close()

    def register(self, handle: str | None = None, *, standing: bool = False) -> Unit:
        """Become a unit, or with `standing` make a standing one, and act as it from now on."""
        register = joining.register_standing if switch(standing, "standing") else joining.register
        unit = from_payload(Unit, register(self._actor, handle))
        self.disconnect()
        self._actor = joining.acting_as(self._actor, unit.id, standing=standing)
        return unit

    def whoami(self) -> Unit:
        return from_payload(Unit, team.whoami(self._actor))

    def units(self) -> list[Unit]:
        """The units that `who` lists."""
        return [from_payload(Unit, row) for row in team.who(self._actor)[0]]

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
        report_to: str | Unit | None = None,
        access: str | None = None,
        allow: Sequence[str] = (),
        on_ask: str | None = None,
        ask_timeout: float | None = None,
        setup: bool = True,
        deadline: float | None = None,
    ) -> Unit:
        """Start a unit and brief it with `task`. The keywords are `unit spawn`'s flags; `args` is
        its `--`, and `setup=False` its `--no-setup`."""
        spawned = starting.spawn(
            self._actor,
            task,
            harness=harness,
            agent=agent,
            model=model,
            args=words(args, "args"),
            env=env,
            handle=handle,
            at=at,
            cwd=None if cwd is None else path(cwd, "cwd"),
            branch=branch,
            access=access,
            allow=words(allow, "allow"),
            on_ask=on_ask,
            ask_timeout=None if ask_timeout is None else seconds(ask_timeout),
            deadline=None if deadline == 0 else seconds(deadline, "deadline"),
            base=base,
            setup=switch(setup, "setup"),
            report_to=None if report_to is None else id_of(report_to, "report_to"),
        )
        return from_payload(Unit, spawned.unit | {"warnings": spawned.warnings})

    def resume(self, *units: str | Unit, all: bool = False, at: str | None = None) -> list[Unit]:
        """Bring back exited units, parents first, as `unit resume` does."""
        refs = [id_of(unit, "unit") for unit in units]
        rows = resuming.resume(self._actor, refs, everyone=switch(all, "all"), at=at)
        return [from_payload(Unit, row) for row in rows]

    def diff(self, unit: str | Unit) -> Diff:
        """A unit's own work, committed and not, as `unit diff` shows it."""
        return from_payload(Diff, reviewing.diff(self._actor, id_of(unit, "unit")))

    def close(
        self,
        *units: str | Unit,
        commit: bool = False,
        force: bool = False,
        keep_worktree: bool = False,
        tree: bool = False,
    ) -> list[Closed]:
        """End units and remove their worktrees, as `unit close` does."""
        last_acts: list[Callable[[], object]] = []
        try:
            rows = ending.close(
                self._actor,
                [id_of(unit, "unit") for unit in units],
                last_acts.append,
                commit=switch(commit, "commit"),
                force=switch(force, "force"),
                keep_worktree=switch(keep_worktree, "keep_worktree"),
                tree=switch(tree, "tree"),
            )
        finally:
            for act in last_acts:
                act()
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
        rows = sending.send(
            self._actor,
            [id_of(each, "to") for each in several(to)],
            body,
            subject=subject,
            thread=thread,
            label=label,
            nudge=switch(nudge, "nudge"),
        )
        return [from_payload(Sent, row) for row in rows]

    def reply(
        self, message: str | Message, body: str, *, subject: str | None = None, nudge: bool = True
    ) -> Sent:
        row = sending.reply(
            self._actor, id_of(message, "message"), body, subject=subject, nudge=switch(nudge, "nudge")
        )
        return from_payload(Sent, row)

    def inbox(
        self, *, unread: bool = False, limit: int | None = None, kind: str | None = None
    ) -> list[Message]:
        """Unread mail, oldest first, then acked mail. Consumes nothing."""
        found, _, _ = reading.inbox(self._actor, unread_only=switch(unread, "unread"), limit=limit, kind=kind)
        return [from_payload(Message, message.describe()) for message in found]

    def ack(self, *received: str | Message) -> None:
        reading.ack(self._actor, [id_of(message, "message") for message in received]).confirm()

    def wait(
        self,
        thread: str | Unit | None = None,
        *,
        sender: str | Unit | None = None,
        timeout: float | None = waiting.DEFAULT_TIMEOUT,
        ack: bool = True,
    ) -> Message:
        """The oldest unread message, on `thread` if one is given. A unit stands for the thread of its brief.

        Raises `timed-out` after `timeout` seconds (None: never), or early `unit-gone`, `unit-blocked`
        or `unit-stalled`.
        With `ack=False` the message stays unread until you ack it, so a crash in between loses nothing.
        """
        return self._wait([] if thread is None else [thread_of(thread)], sender, timeout, ack)[0]

    def wait_all(
        self,
        threads: str | Unit | Iterable[str | Unit],
        *,
        timeout: float | None = waiting.DEFAULT_TIMEOUT,
        ack: bool = True,
    ) -> list[Message]:
        """As `wait`, for one message on each thread, in their order. It takes all of them or none."""
        tokens = [thread_of(each) for each in several(threads)]
        if not tokens:
            return []
        found = {message.thread: message for message in self._wait(tokens, None, timeout, ack)}
        return [found[token] for token in tokens]

    def land(
        self,
        *refs: str | Unit,
        onto: str | None = None,
        check: str | None = None,
        no_check: bool = False,
        commit: bool = False,
        squash: bool = False,
        protect: Sequence[StrPath] = (),
        wait: bool = False,
        timeout: float | None = None,
    ) -> list[Landing]:
        """Submit units' work or local branches, as `land add` does.

        With `wait` it returns only if all have landed. Otherwise it raises `land-conflict`, `check-failed`,
        `land-held` or, after `timeout` seconds, `timed-out`, with the landings in `details`.
        """
        rows = landing.add(
            self._actor,
            [id_of(ref, "ref") for ref in refs],
            onto=onto,
            check=check,
            no_check=switch(no_check, "no_check"),
            commit=switch(commit, "commit"),
            squash=switch(squash, "squash"),
            protect=words(protect, "protect"),
            wait=switch(wait, "wait"),
            timeout=seconds(timeout),
        )
        return [from_payload(Landing, row) for row in rows]

    def landings(self, *, all: bool = False, limit: int | None = None) -> list[Landing]:
        """This repository's open landings, oldest first. With `all`, then the rest, latest first."""
        rows, _ = landing.listed(self._actor, everything=switch(all, "all"), limit=limit)
        return [from_payload(Landing, row) for row in rows]

    def landing(self, entry: str | Landing) -> Landing:
        """As it is now, with its paths and its log."""
        return from_payload(Landing, landing.show(self._actor, id_of(entry, "entry")))

    def cancel_landing(self, entry: str | Landing) -> Landing:
        return from_payload(Landing, landing.cancel(self._actor, id_of(entry, "entry")))

    def approvals(self, *, all: bool = False, limit: int | None = None) -> list[Approval]:
        """The requests that wait, oldest first. With `all`, then those that have ended, and every denial."""
        rows, _ = approving.listed(self._actor, everything=switch(all, "all"), limit=limit)
        return [from_payload(Approval, row) for row in rows]

    def approval(self, request: str | Approval) -> Approval:
        return from_payload(Approval, approving.show(self._actor, id_of(request, "request")))

    def allow(self, request: str | Approval) -> Approval:
        """Returns once the unit has taken the answer. An agent or a spawned unit gets `person-only`."""
        return from_payload(Approval, approving.allow(self._actor, id_of(request, "request")))

    def deny(self, request: str | Approval, reason: str | None = None) -> Approval:
        """As `allow`. The unit is told the `reason`, which is also how a question is answered."""
        return from_payload(Approval, approving.deny(self._actor, id_of(request, "request"), reason))

    def _wait(
        self, threads: list[str], sender: str | Unit | None, timeout: float | None, ack: bool
    ) -> list[Message]:
        ack = switch(ack, "ack")
        claim = waiting.wait(
            self._actor,
            threads=threads,
            sender=None if sender is None else id_of(sender, "sender"),
            each=bool(threads),
            timeout=seconds(timeout),
        )
        with closing(claim):
            if ack:
                claim.confirm()
            else:
                claim.leave_unread()
        return [from_payload(Message, {**message.describe(), "read": ack}) for message in claim.messages]

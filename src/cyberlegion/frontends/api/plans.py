"""Making plans, from Python."""

from __future__ import annotations

import os
from collections.abc import Sequence

from cyberlegion.contract.text import check_count
from cyberlegion.frontends.api.arguments import path, seconds, several, switch, words
from cyberlegion.frontends.api.records import AddedTask, Imported, PlannedTask, from_payload
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.operations import plans

StrPath = str | os.PathLike[str]


class PlanMethods:
    """A part of `Legion`."""

    _actor: Actor

    def import_plan(self, file: StrPath, *, dry_run: bool = False) -> Imported:
        """Raises `invalid-plan`, with each fault's `line`, `problem` and `fix` in `details["faults"]`."""
        payload = plans.import_plan(self._actor, path(file, "file"), dry_run=switch(dry_run, "dry_run"))
        tasks = [from_payload(PlannedTask, row) for row in payload["tasks"]]
        return from_payload(Imported, payload | {"tasks": tasks})

    def add_task(
        self,
        title: str,
        *,
        plan: str | None = None,
        key: str | None = None,
        after: str | Sequence[str] = (),
        brief: str | None = None,
        check: str | None = None,
        changes: bool = True,
        agent: str | None = None,
        harness: str | None = None,
        command: str | None = None,
        model: str | None = None,
        access: str | None = None,
        on_ask: str | None = None,
        args: Sequence[StrPath] = (),
        launch: bool = True,
        attempts: int | None = None,
        deadline: float | None = None,
    ) -> AddedTask:
        """The plan's defaults fill what is left out. `deadline` is in seconds, and `math.inf` is none."""
        check_count(attempts, "attempts")
        payload = plans.add_task(
            self._actor,
            title,
            plan=plan,
            key=key,
            after=words(several(after), "after"),
            brief=brief,
            check=check,
            changes=switch(changes, "changes"),
            agent=agent,
            harness=harness,
            command=command,
            model=model,
            access=access,
            on_ask=on_ask,
            args=words(args, "args"),
            launch=switch(launch, "launch"),
            attempts=attempts,
            deadline=None if deadline is None else seconds(deadline, "deadline"),
        )
        return from_payload(AddedTask, payload)

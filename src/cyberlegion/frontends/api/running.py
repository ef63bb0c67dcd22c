"""Running plans, from Python."""

from __future__ import annotations

import os

from cyberlegion.contract.shape import Payload
from cyberlegion.frontends.api import arguments
from cyberlegion.frontends.api.records import Detached, Report, Task, from_payload
from cyberlegion.frontends.api.reports import as_report
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.operations import running, tasks

StrPath = str | os.PathLike[str]


class RunMethods:
    """A part of `Legion`. A `file` is imported first. `seconds` is the command's `--for`."""

    _actor: Actor

    def run_plan(
        self,
        file: StrPath | None = None,
        *,
        plan: str | None = None,
        max_units: int | None = None,
        seconds: float | None = None,
        max_tokens: int | None = None,
    ) -> Report:
        """Returns only if every task is done or cancelled. Otherwise, and on KeyboardInterrupt, which stops
        the units, it raises `plan-incomplete` with the report in `details`."""
        terms = _terms(file, plan, max_units, seconds, max_tokens)
        return as_report(running.run(self._actor, limit=None, **terms))

    def start_plan(
        self,
        file: StrPath | None = None,
        *,
        plan: str | None = None,
        max_units: int | None = None,
        seconds: float | None = None,
        max_tokens: int | None = None,
    ) -> Detached:
        """As `run --detach`. The report comes as mail on the result's `thread`."""
        terms = _terms(file, plan, max_units, seconds, max_tokens)
        return from_payload(Detached, running.detach(self._actor, **terms))

    def stop_plan(self, *, plan: str | None = None, note: str | None = None) -> list[Task]:
        """The tasks that were running, as they are now."""
        stopped = running.stop(self._actor, plan=plan, note=note)
        rows = [tasks.show(self._actor, row["key"], plan=stopped["plan"]) for row in stopped["tasks"]]
        return [from_payload(Task, row | {"history": []}) for row in rows]


def _terms(
    file: StrPath | None,
    plan: str | None,
    max_units: int | None,
    seconds: float | None,
    max_tokens: int | None,
) -> Payload:
    return {
        "file": None if file is None else arguments.path(file, "file"),
        "plan": plan,
        "max_units": max_units,
        "seconds": arguments.seconds(seconds, "seconds"),
        "max_tokens": max_tokens,
    }

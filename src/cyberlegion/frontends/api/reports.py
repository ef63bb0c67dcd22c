"""A plan's report, from Python."""

from __future__ import annotations

from cyberlegion.contract.shape import Payload
from cyberlegion.frontends.api.records import Need, Report, ReportedTask, from_payload
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.operations import reporting


class ReportMethods:
    """A part of `Legion`."""

    _actor: Actor

    def report(self, *, plan: str | None = None, limit: int | None = None) -> Report:
        """With a `limit`, the tasks that need a person come first."""
        return as_report(reporting.report(self._actor, plan, limit=limit))


def as_report(payload: Payload) -> Report:
    needs = [from_payload(Need, row) for row in payload["needsYou"]]
    tasks = [from_payload(ReportedTask, row) for row in payload["tasks"]]
    return from_payload(Report, payload | {"needsYou": needs, "tasks": tasks})

"""A plan's report."""

from __future__ import annotations

from cyberlegion.contract.shape import Payload
from cyberlegion.contract.text import check_count
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.operations import plans
from cyberlegion.legion.tasks import report as reports
from cyberlegion.legion.tasks import report_forms, settling

TASK_FIELDS = reports.TASK_FIELDS
brief = report_forms.brief
for_people = report_forms.for_people


def report(actor: Actor, plan: str | None = None, *, limit: int | None = None) -> Payload:
    limit = check_count(limit, "limit")
    hub, found = actor.hub, plans.find_plan(actor, plan)
    if hub.is_writable():
        settling.settle(hub, found)
    return reports.report(hub, found, limit)

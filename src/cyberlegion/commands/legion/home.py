"""`cyberlegion` with no arguments."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.commands.legion import actor_of
from cyberlegion.commands.legion.unit import ROWS
from cyberlegion.contract.shape import Payload, Shape, Table
from cyberlegion.legion.operations import task_views, team

_ROWS = 20


def run(call: Call) -> Payload:
    actor = actor_of(call)
    summary = team.summary(actor, _ROWS)
    if not call["confined"] and (found := task_views.open_plan(actor)):
        name, summary["plan"] = found
        call.suggest("cyberlegion task report --plan", name)
    if team.has_requests_to_see(actor):
        call.suggest("cyberlegion approval list")
    if summary["unread"]:
        call.suggest("cyberlegion mail inbox --unread")
    if summary["count"] > len(summary["units"]):
        call.suggest("cyberlegion unit who --limit 0")
    is_alone = summary["count"] <= (1 if summary["self"] else 0)
    if is_alone and not call["confined"]:
        call.suggest("cyberlegion unit spawn --harness claude --task", "fix the flaky test", "--wait")
    if summary["self"] is None:
        call.suggest("cyberlegion unit register --handle lead")
    return summary


COMMAND = Command(
    "Show who you are, your unread count and the team",
    run,
    shape=Shape(units=ROWS, self=Table(team.ROSTER_FIELDS, "id handle status")),
    effect="read",
    confined=True,
    examples=[
        "cyberlegion spawn --harness claude --task 'fix the flaky test' --wait",
        "cyberlegion inbox --unread",
        "cyberlegion who",
    ],
)

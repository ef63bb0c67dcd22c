"""`task report`, and the form in which `task run` ends too."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.legion import actor_of
from cyberlegion.contract.shape import Payload, Shape, Table
from cyberlegion.legion.operations import reporting

# Which other columns there are depends on what the tasks have to show.
SHAPE = Shape(tasks=Table(reporting.TASK_FIELDS, "key state", notable=dict))


def shown(call: Call, report: Payload) -> Payload:
    """The report as this call's format has it."""
    if report["count"] > len(report["tasks"]) or report["needsYouCount"] > len(report["needsYou"]):
        call.suggest("cyberlegion task report --limit 0 --plan", report["plan"])
    if call["format"] == "json":
        return report
    form = reporting.for_people if call["format"] == "text" else reporting.brief
    short, full = form(report), form(report, full=True)
    if short != full and not call["full"]:
        call.suggest("cyberlegion task report --full --plan", report["plan"])
    chosen = full if call["full"] else short
    return chosen | {"tasks": report["tasks"]} if call["fields"] else chosen


def run(call: Call) -> Payload:
    return shown(call, reporting.report(actor_of(call), call["plan"], limit=call.limit))


COMMAND = Command(
    "Show what a plan needs of you, what became of each task, and how to take the result",
    run,
    args=[Arg("--plan NAME", "The plan (default: the only unfinished one, else the latest)", offers="plans")],
    shape=SHAPE,
    effect="read",
    limited=True,
    confined=True,
    examples=["cyberlegion task report --format text", "cyberlegion task report --plan cart --full"],
)

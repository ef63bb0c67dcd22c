"""`task report`, and the form in which `task run` ends too."""

from __future__ import annotations

import shutil
from functools import partial

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.commands.legion import actor_of
from cyberlegion.commands.legion.task import PLAN
from cyberlegion.contract.shape import Payload, Shape, Table
from cyberlegion.legion.operations import reporting

# Which other columns there are depends on what the tasks have to show.
SHAPE = Shape(tasks=Table(reporting.TASK_FIELDS, "key state attempts", notable=dict))
_COUNTS = {
    "tasks": "count",
    "needsYou": "needsYouCount",
    "directCommits": "directCount",
    "saved": "savedCount",
}


def shown(call: Call, report: Payload) -> Payload:
    """The report as this call's format has it."""
    if any(report[count] > len(report[name]) for name, count in _COUNTS.items()):
        call.suggest("cyberlegion task report --limit 0 --plan", report["plan"])
    report = report | {
        "needsYou": [need | {"command": call.runnable(need["command"])} for need in report["needsYou"]],
        "review": {name: call.runnable(line) for name, line in report["review"].items()},
    }
    if call["format"] == "json":
        return report
    for_people = partial(reporting.for_people, width=shutil.get_terminal_size().columns)
    form = for_people if call["format"] == "text" else reporting.brief
    chosen = form(report, full=call["full"])
    if not call["full"] and _texts(chosen) != _texts(form(report, full=True)):
        as_text = ["--format", "text"] if call["format"] == "text" else []
        call.suggest("cyberlegion task report --full --plan", report["plan"], *as_text)
    return chosen | {"tasks": report["tasks"]} if call["fields"] else chosen


def _texts(form: Payload) -> list[object]:
    """All that can be cut. A timeline may differ from one instant to the next."""
    lists = [form.get(name) for name in ("needsYou", "notes", "directCommits", "saved")]
    return [*lists, [(it.get("why"), it.get("summary")) for it in form["tasks"]]]


def run(call: Call) -> Payload:
    return shown(call, reporting.report(actor_of(call), call["plan"], limit=call.limit))


COMMAND = Command(
    "Show what a plan needs of you, what became of each task, and how to take the result",
    run,
    args=[PLAN],
    shape=SHAPE,
    effect="read",
    limited=True,
    confined=True,
    examples=["cyberlegion task report --format text", "cyberlegion task report --plan cart --full"],
)

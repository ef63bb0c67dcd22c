"""`task run`."""

from __future__ import annotations

import os

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.legion import actor_of
from cyberlegion.commands.legion.task import PLAN, report
from cyberlegion.commands.legion.task.progress import Display
from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.shape import Payload
from cyberlegion.legion.operations import running


def run(call: Call) -> Payload:
    terms = {name: call[name] for name in ("plan", "max_units", "max_tokens")} | {"seconds": call["for"]}
    if call["detach"]:
        started = running.detach(actor_of(call), call["file"], **terms)
        call.suggest("cyberlegion task report --plan", started["plan"])
        return {name: value for name, value in started.items() if value or call["format"] == "json"}
    try:
        return _shown(call, _run_here(call, terms))
    except CodedError as error:
        if error.code == "plan-incomplete":
            error.details = _shown(call, error.details)
        raise


def _run_here(call: Call, terms: Payload) -> Payload:
    if not os.isatty(2):
        return running.run(
            actor_of(call), call["file"], audience=running.Audience(takes_signals=True), **terms
        )
    display = Display()
    try:
        audience = running.Audience(display.say, display.show, takes_signals=True)
        return running.run(actor_of(call), call["file"], audience=audience, **terms)
    finally:
        display.close()


def _shown(call: Call, outcome: Payload) -> Payload:
    warnings = {"warnings": outcome["warnings"]} if outcome["warnings"] else {}
    return report.shown(call, outcome) | warnings


COMMAND = Command(
    "Run a plan until each task has landed or is parked, and report",
    run,
    args=[
        Arg("FILE", "A plan to import first", "path"),
        PLAN,
        Arg("--max-units N", f"How many units work at a time (default {running.MAX_UNITS})", "count"),
        Arg("--for TIME", "Stop after this long, and keep the work (default: never)", "duration"),
        Arg("--max-tokens N", "Stop once this run's input and output tokens come to this", "count"),
        Arg("--detach", "Run it in a pane, return once it is running, and get the report by mail"),
    ],
    exclusive=["FILE --plan"],
    shape=report.SHAPE,
    effect="write",
    confined=True,
    examples=["cyberlegion run plan.yaml", "cyberlegion run --plan cart --max-units 8 --for 8h --detach"],
)

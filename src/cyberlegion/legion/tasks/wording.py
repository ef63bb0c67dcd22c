"""The phrases that briefs, notices and errors about tasks have in common."""

from __future__ import annotations

from cyberlegion.contract import installation
from cyberlegion.contract.errors import Step, command_line
from cyberlegion.legion import harnesses
from cyberlegion.legion.approvals.record import visible
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.tasks.record import Attempt, Plan, Task
from cyberlegion.legion.units import queries as units

_LINE_CHARS = 500


def step(verb: str, plan: Plan, task: Task, *more: str) -> Step:
    """A `task` command that means this task, whichever plan is the default by then."""
    return command_line(f"cyberlegion task {verb}", task.key, "--plan", plan.name, *more)


def program_for(harness: str | None) -> str:
    """How our commands start in text that an agent will read as a command's output."""
    if harness in harnesses.NAMES and harnesses.load(harness).distrusts_printed_paths:
        return "cyberlegion --confined"
    return f"{installation.absolute()} --confined"


def how_to_finish(hub: Hub, plan: Plan, task: Task, attempt: Attempt) -> list[str]:
    """For an agent it is spelled as its allowance has it. A runner's worker has only the one task."""
    unit = units.get(hub, attempt.unit)
    # A runner writes the brief before it has spawned the unit.
    harness = unit.harness if unit else (task.spec.recipe or {}).get("harness")
    ours, which, branch = program_for(harness), "", ""
    if attempt.claimant:
        which = command_line("", task.key, "--plan", plan.name)
        if unit is None or unit.is_standing:
            ours = command_line(installation.as_typed(), *(["--owner", unit.handle] if unit else []))
        if task.spec.changes and not (unit and unit.worktree):
            branch = " --branch BRANCH"
    return [
        f"{ours} task done{which}{branch} --summary 'WHAT YOU DID'",
        "If you can't do it, run this instead:",
        f"{ours} task stuck{which} --why 'WHAT IS IN THE WAY'",
    ]


def marked(text: str) -> list[str]:
    """Others' text, with each line marked so that it can't pass for ours."""
    return [f"| {one_line(line)}" for line in text.splitlines()]


def one_line(text: str) -> str:
    shown = visible(text.expandtabs().replace("\n", " "))
    half = _LINE_CHARS // 2
    return shown if len(shown) <= _LINE_CHARS else f"{shown[:half]}…{shown[-half:]}"

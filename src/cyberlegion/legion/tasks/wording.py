"""The phrases that briefs, notices and errors about tasks have in common."""

from __future__ import annotations

from cyberlegion.contract import installation
from cyberlegion.contract.errors import Step, command_line
from cyberlegion.legion.approvals.record import visible
from cyberlegion.legion.tasks.record import Attempt, Plan, Task

_LINE_CHARS = 500


def step(verb: str, plan: Plan, task: Task, *more: str) -> Step:
    """A `task` command that means this task, whichever plan is the default by then."""
    return command_line(f"cyberlegion task {verb}", task.key, "--plan", plan.name, *more)


def unprompted(verb: str, plan: Plan, task: Task, attempt: Attempt | None) -> str:
    """As `step`, spelled as an agent's allowance has it. A runner's worker has only the one task."""
    start = f"{installation.absolute()} --confined task {verb}"
    return command_line(start, task.key, "--plan", plan.name) if attempt and attempt.claimant else start


def how_to_finish(plan: Plan, task: Task, attempt: Attempt | None) -> list[str]:
    branch = " --branch BRANCH" if attempt and attempt.claimant and task.spec.changes else ""
    return [
        f"{unprompted('done', plan, task, attempt)}{branch} --summary 'WHAT YOU DID'",
        "If you can't do it, run this instead:",
        f"{unprompted('stuck', plan, task, attempt)} --why 'WHAT IS IN THE WAY'",
    ]


def marked(text: str) -> list[str]:
    """Others' text, with each line marked so that it can't pass for ours."""
    return [f"| {one_line(line)}" for line in text.splitlines()]


def one_line(text: str) -> str:
    shown = visible(text.expandtabs().replace("\n", " "))
    half = _LINE_CHARS // 2
    return shown if len(shown) <= _LINE_CHARS else f"{shown[:half]}…{shown[-half:]}"

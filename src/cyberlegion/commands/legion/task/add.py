"""`task add`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.legion import actor_of
from cyberlegion.contract.shape import Payload, record
from cyberlegion.legion.operations import plans
from cyberlegion.legion.operations.starting import HARNESSES, LEVELS, ON_ASK


def run(call: Call) -> Payload:
    payload = plans.add_task(
        actor_of(call),
        call["title"],
        plan=call["plan"],
        key=call["key"],
        after=call["after"],
        brief=call["brief"],
        brief_file=call["brief_file"],
        check=call["check"],
        changes=not call["no_changes"],
        agent=call["agent"],
        harness=call["harness"],
        command=call["command"],
        model=call["model"],
        access=call["access"],
        on_ask=call["on_ask"],
        args=call["args"],
        launch=not call["no_launch"],
        attempts=call["attempts"],
        deadline=call["deadline"],
    )
    call.suggest("cyberlegion task list --plan", payload["plan"])
    return payload


COMMAND = Command(
    "Add one task to a plan, whose defaults fill what you leave out",
    run,
    args=[
        Arg("TITLE", "What is to be done, in one line", required=True),
        Arg(
            "--plan NAME",
            "The plan, started if need be (default: the only unfinished one, else the latest)",
            offers="plans",
        ),
        Arg("--key NAME", "The task's short name (default: made from the title)"),
        Arg("--after TASK", "The key of a task that must land first", repeats=True, offers="tasks"),
        Arg("--brief TEXT", "The whole task (default: the title)", "text"),
        Arg("--brief-file FILE", "Read the brief from a file, or from stdin with -", "path"),
        Arg("--check COMMAND", "A shell command that must pass, on top of the plan's check", "text"),
        Arg("--no-changes", "The task is done without changing a file"),
        Arg("--agent NAME", "Start an agent from this definition", offers="definitions"),
        Arg("--harness NAME", "Start an agent of this harness", choices=HARNESSES),
        Arg("--command COMMAND", "Run this shell command instead of an agent", "text"),
        Arg("--model NAME", "The model"),
        Arg("--access LEVEL", "edit (default), read or ask", choices=LEVELS),
        Arg("--on-ask WHO", "deny (default), or owner: ask the owner by mail", choices=ON_ASK),
        Arg("--no-launch", "Start nothing: the task waits to be claimed"),
        Arg("--attempts N", "Park the task after this many (default 3)", "count"),
        Arg("--deadline TIME", "For each attempt (default 2h, 0 for none)", "duration"),
        Arg("-- ARGS", "For the harness", "word"),
    ],
    exclusive=["--brief --brief-file", "--command --agent --no-launch"],
    shape=record("plan key state warnings", "plan key state warnings"),
    effect="write",
    confined=True,
    examples=[
        "cyberlegion task add 'Add sales tax' --key tax --harness claude",
        "cyberlegion task add 'Run the formatter' --after tax --command ./scripts/format",
    ],
)

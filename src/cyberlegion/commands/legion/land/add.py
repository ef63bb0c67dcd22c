"""`land add`."""

from __future__ import annotations

import os
import sys

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.legion import actor_of
from cyberlegion.commands.legion.land import LANDINGS, brief
from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.shape import Payload
from cyberlegion.legion.operations import landing


def run(call: Call) -> Payload:
    try:
        rows = landing.add(
            actor_of(call),
            call["ref"],
            onto=call["onto"],
            check=call["check"],
            no_check=call["no_check"],
            commit=call["commit"],
            squash=call["squash"],
            protect=call["protect"],
            wait=call["wait"],
            timeout=call["timeout"],
            progress=_show_progress if os.isatty(2) else None,
        )
    except CodedError as error:
        error.help += _next_steps(call, error)
        raise
    if not call["wait"]:
        call.suggest("cyberlegion land show", rows[0]["id"])
    return {"count": len(rows), "landings": [brief(row) for row in rows]}


def _next_steps(call: Call, error: CodedError) -> list[str]:
    if "commit" in error.ways_out:
        return [call.again(commit=True)]
    if "no_check" in error.ways_out:
        return [call.again(check="COMMAND"), call.again(no_check=True)]
    rows = error.details.get("landings")
    if not isinstance(rows, list) or error.code == "sandbox-denied":
        return []
    # The rest again, which takes up the wait, or submits what has been mended since.
    landed = [row["source"] for row in rows if row["state"] == "landed"]
    return [call.again(ref=[ref for ref in call["ref"] if ref not in landed])]


def _show_progress(row: Payload) -> None:
    print(f"{row['id']} {ascii(row['source'])[1:-1]}: {row['state']}", file=sys.stderr, flush=True)


COMMAND = Command(
    "Queue work to be merged, checked, and put on a branch if it passes",
    run,
    args=[
        Arg("REF", "A unit, else a local branch", required=True, repeats=True, offers="work"),
        Arg("--onto BRANCH", "The branch to land on (default: the one that you are on)", offers="branches"),
        Arg("--check COMMAND", "A shell command that must pass (default: the setting `check`)", "text"),
        Arg("--no-check", "Land without a check or a set-up"),
        Arg("--commit", "First commit the unit's uncommitted edits"),
        Arg("--squash", "Land the work as one commit"),
        Arg("--protect PATHSPEC", "Send back work that changes these paths", repeats=True),
        Arg("--wait", "Wait for the outcome, and fail unless all have landed"),
        Arg(
            "--timeout TIME",
            "Stop waiting after this long; the work stays queued (default: never)",
            "duration",
        ),
    ],
    exclusive=["--check --no-check"],
    shape=LANDINGS,
    effect="write",
    confined=True,
    unless="--no-check",
    examples=[
        "cyberlegion land add fixer --wait",
        "cyberlegion land add fixer docs --onto main --check 'pytest -q' --protect tests/",
    ],
)

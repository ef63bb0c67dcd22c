"""`unit spawn`."""

from __future__ import annotations

import os
import sys
from contextlib import suppress

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.legion import actor_of
from cyberlegion.commands.legion.mail import IN_FULL, consumed
from cyberlegion.commands.options import ENV, placement, variables
from cyberlegion.contract.errors import command_line
from cyberlegion.contract.shape import Payload, record
from cyberlegion.legion.operations import starting, team


def run(call: Call) -> Payload:
    actor = actor_of(call)
    spawned = starting.spawn(
        actor,
        call["task"],
        brief_file=call["brief_file"],
        harness=call["harness"],
        agent=call["agent"],
        agent_file=call["agent_file"],
        model=call["model"],
        args=call["args"],
        handle=call["handle"],
        at=call["at"],
        cwd=call["cwd"],
        branch=call["branch"],
        base=call["base"],
        worktree_path=call["worktree_path"],
        report_to=call["report_to"],
        access=call["access"],
        allow=call["allow"],
        on_ask=call["on_ask"],
        ask_timeout=call["ask_timeout"],
        deadline=call["deadline"],
        wait=call["wait"],
        timeout=call["timeout"],
        env=variables(call),
        setup=not call["no_setup"],
        wake=not call["no_wake"],
        at_dialog=(lambda unit: _show_dialog(call, unit)) if os.isatty(2) else None,
    )
    payload = dict(spawned.unit)
    if spawned.attach:
        payload["attach"] = spawned.attach
    if spawned.warnings:
        payload["warnings"] = spawned.warnings
    if claim := spawned.reply:
        call.finally_(claim.close)
        call.after_output(claim.confirm)
        [payload["reply"]] = consumed(call, claim.messages)
        call.suggest("cyberlegion unit close", payload["id"])
        return payload
    if not call["report_to"]:
        # Naming the owner makes the command work in any terminal.
        owner = [] if actor.find_me() else ["--owner", actor.unit(payload["reportTo"]).handle]
        call.suggest("cyberlegion mail await --thread", payload["thread"], *owner)
    if spawned.attach and not actor.confined:
        call.suggest("cyberlegion unit focus", payload["id"])
    return payload


def _show_dialog(call: Call, unit: Payload) -> None:
    """A person can't see a hosted unit, and would otherwise wait a minute in silence."""
    focus = call.runnable(command_line("cyberlegion unit focus", unit["id"]))
    with suppress(OSError):
        print(
            f"{unit['handle']} is at a dialog; to answer it, run in another terminal: {focus}",
            file=sys.stderr,
        )


COMMAND = Command(
    "Start an agent or script in its own pane and worktree, and brief it",
    run,
    args=[
        Arg("--task TEXT", "The brief: what it is to do", "text"),
        Arg("--brief-file FILE", "Read the brief from a file, or from stdin with -", "path"),
        Arg(
            "--harness NAME",
            ", ".join(starting.HARNESSES) + " (default: the definition's, or yours)",
            choices=starting.HARNESSES,
        ),
        Arg(
            "--agent NAME",
            "Take harness, model, effort and instructions from this definition",
            offers="definitions",
        ),
        Arg("--agent-file FILE", "The same, from a file", "path"),
        Arg("--model NAME", "The model"),
        Arg(
            "--access LEVEL",
            "ask (default): your harness settings; read or edit: no dialogs",
            choices=starting.LEVELS,
        ),
        Arg("--allow PREFIX", "A command that an edit unit may run", repeats=True),
        Arg("--on-ask WHO", "deny (default), or owner: ask the owner by mail", choices=starting.ON_ASK),
        Arg("--ask-timeout TIME", "Deny what the owner has not answered by then (default 30m)", "duration"),
        Arg("--deadline TIME", "End the program after this long", "duration"),
        Arg("--handle NAME", "The unit's name"),
        placement("tab"),
        Arg("--cwd DIR", "Work in this folder, and make no worktree", "path"),
        Arg("--branch NAME", "The worktree's branch: yours, a remote's, or a new one"),
        Arg("--base REV", "Where that branch starts (default: HEAD)"),
        Arg("--worktree-path DIR", "Where the worktree goes", "path"),
        ENV,
        Arg("--report-to REF", "Who gets the replies and notices (default: you)"),
        Arg("--no-setup", "Skip the set-up command that the settings name"),
        Arg("--no-wake", "Give no first prompt"),
        Arg("--wait", "Wait for the reply, and show it"),
        Arg("--timeout TIME", "With --wait: fail after this long (default 10m, 0 for never)", "duration"),
        Arg("-- ARGS", "For the harness; with --harness command, the program", "word"),
    ],
    one_of=["--task --brief-file"],
    exclusive=["--agent --agent-file"],
    shape=record(
        f"{team.ROSTER_FIELDS} attach warnings reply",
        "id handle status pane worktree branch brief thread attach warnings reply",
        reply=IN_FULL,
    ),
    effect="write",
    confined=True,
    examples=[
        "cyberlegion unit spawn --harness claude --task 'fix the flaky test' --wait",
        "cyberlegion unit spawn --agent reviewer --brief-file review.md",
        "cyberlegion unit spawn --harness command --task 'count the lines' -- ./worker.sh",
    ],
)

"""`unit spawn`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.legion import context
from cyberlegion.commands.legion.mail import shared
from cyberlegion.commands.options import ENV, placement, variables
from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.shape import Payload, record
from cyberlegion.contract.text import read_body
from cyberlegion.legion import harnesses
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.hub.location import home
from cyberlegion.legion.lifecycle import spawning
from cyberlegion.legion.lifecycle.recipe import Recipe
from cyberlegion.legion.mail.sending import BODY_LIMIT
from cyberlegion.legion.units import roster

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cyberlegion.legion.agents.definition import Definition


def run(call: Call) -> Payload:
    if call["timeout"] is not None and not call["wait"]:
        raise CodedError("usage-error", "--timeout goes with --wait")
    actor = context.actor(call)
    definition = _definition(call, actor)
    request = spawning.Request(
        Recipe.of(
            definition,
            actor,
            harness=call["harness"],
            model=call["model"],
            args=call["args"],
            env=variables(call),
        ),
        call["task"]
        if call["task"] is not None
        else read_body(actor.readable(call["brief_file"]), BODY_LIMIT),
        agent=definition.name if definition else None,
        handle=call["handle"],
        at=call["at"] or "tab",
        cwd=call["cwd"],
        branch=call["branch"],
        base=call["base"],
        worktree_path=call["worktree_path"],
        report_to=call["report_to"],
        wake=not call["no_wake"],
        wait=call["wait"],
    )
    unit, attach = spawning.spawn(actor, request)
    reply = None
    if call["wait"]:
        message, waiter = spawning.await_reply(actor.hub, unit, call["timeout"])
        call.finally_(waiter.close)
        call.after_output(waiter.consume)
        reply, unit = shared.consumed(call, [message])[0], actor.unit(unit.id)
        call.suggest("cyberlegion unit close", unit.id)
    elif not call["report_to"]:
        call.suggest("cyberlegion mail await --thread", unit.thread)
    return roster.describe(unit) | {
        key: value for key, value in (("attach", attach), ("reply", reply)) if value
    }


def _definition(call: Call, actor: Actor) -> Definition | None:
    if not (call["agent"] or call["agent_file"]):
        return None
    from cyberlegion.legion.agents import catalog, definition

    if call["agent_file"]:
        return definition.load(call["agent_file"])
    return catalog.find(call["agent"], actor.cwd, home(actor.env))


COMMAND = Command(
    "Start an agent or script in its own pane and worktree, and brief it",
    run,
    args=[
        Arg("--task TEXT", "The brief", "text"),
        Arg("--brief-file FILE", "Read the brief from a file, or from stdin with -", "path"),
        Arg(
            "--harness NAME",
            ", ".join(harnesses.NAMES) + " (default: the definition's, or yours)",
            choices=harnesses.NAMES,
        ),
        Arg(
            "--agent NAME",
            "Take harness, model, effort and instructions from this definition",
            offers="definitions",
        ),
        Arg("--agent-file FILE", "The same, from a file", "path"),
        Arg("--model NAME", "The model"),
        Arg("--handle NAME", "The unit's name"),
        placement("tab"),
        Arg("--cwd DIR", "Work in this folder, and make no worktree", "path"),
        Arg("--branch NAME", "The worktree's branch"),
        Arg("--base REV", "Where that branch starts (default: HEAD)"),
        Arg("--worktree-path DIR", "Where the worktree goes", "path"),
        ENV,
        Arg("--report-to REF", "Who gets the replies and notices (default: you)"),
        Arg("--no-wake", "Give no first prompt"),
        Arg("--wait", "Wait for the reply, and show it"),
        Arg("--timeout TIME", "With --wait: fail after this long (default 10m, 0 for never)", "duration"),
        Arg("-- ARGS", "For the harness; with --harness command, the program", "word"),
    ],
    one_of=["--task --brief-file"],
    exclusive=["--agent --agent-file"],
    shape=record(
        f"{roster.FIELDS} attach reply",
        "id handle status pane worktree branch brief thread attach reply",
        reply=shared.IN_FULL,
    ),
    effect="write",
    examples=[
        "cyberlegion unit spawn --harness claude --task 'fix the flaky test' --wait",
        "cyberlegion unit spawn --agent reviewer --brief-file review.md",
        "cyberlegion unit spawn --harness command --task 'count the lines' -- ./worker.sh",
    ],
)

"""`init`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.legion import actor_of
from cyberlegion.contract.shape import Payload, Shape, Table
from cyberlegion.legion.operations import connecting

_WITH_HOOKS = connecting.HARNESSES_WITH_HOOKS


def run(call: Call) -> Payload:
    actor = actor_of(call)
    needs_attach = not call["remove"] and not connecting.is_attached(actor)
    done = connecting.init(
        actor,
        call["harness"],
        folder=call["dir"],
        user=call["user"],
        name_hub=bool(call["space"]),
        allow_mail=call["allow_mail"],
        allow_lead=call["allow_lead"],
        with_skills=not call["no_skills"],
        remove=call["remove"],
        dry_run=call["dry_run"],
    )
    if call["dry_run"]:
        call.suggest(call.again(dry_run=False))
    elif needs_attach:
        call.suggest("cyberlegion attach" if connecting.can_attach(actor) else "cyberlegion mux doctor")
    return done


COMMAND = Command(
    "Add our hooks and skills to a harness that you start yourself, so that mail wakes it",
    run,
    args=[
        Arg("--harness NAME", ", ".join(_WITH_HOOKS) + " (default: detected)", choices=_WITH_HOOKS),
        Arg("--dir DIR", "The project (default: this repository)", "path"),
        Arg("--user", "Use your own settings, for every project"),
        Arg("--allow-mail", "Also let it run `cyberlegion --confined mail` and `who` unprompted"),
        Arg(
            "--allow-lead",
            "As --allow-mail, and let it run its own agents and plans, and land their work",
        ),
        Arg("--no-skills", "Leave the skills alone, as when the plugin gives them"),
        Arg("--dry-run", "Only say what would change"),
        Arg("--remove", "Take out everything that init added"),
    ],
    exclusive=["--dir --user"],
    shape=Shape(hooks=Table("event status file"), skills=Table("skill status file")),
    effect="write",
    examples=["cyberlegion init --harness claude --allow-mail", "cyberlegion init --user --remove"],
)

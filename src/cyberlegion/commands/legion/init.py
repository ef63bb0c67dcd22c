"""`init`."""

from __future__ import annotations

import os

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.legion import context
from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.shape import Payload, Shape, Table
from cyberlegion.legion import harnesses
from cyberlegion.legion.harnesses.allowance import MAIL
from cyberlegion.legion.harnesses.wiring import Site
from cyberlegion.legion.setup import skills, wiring_up
from cyberlegion.legion.wake import attachment

_WITH_HOOKS = [name for name in harnesses.NAMES if name != "command"]


def run(call: Call) -> Payload:
    actor = context.actor(call)
    project = None if call["user"] else actor.path(call["dir"] or wiring_up.project_of(actor))
    if project and not os.path.isdir(project):
        raise CodedError("path-not-found", f"--dir: there is no folder {project}")
    harness = harnesses.load(call["harness"]) if call["harness"] else wiring_up.detect(actor, project)
    site = Site(project, actor.env, call["space"] and actor.hub.root)
    needs_attach = not call["remove"] and not attachment.attached(actor.hub)
    plan = wiring_up.Plan(harness, site, grant=[MAIL] if call["allow_mail"] else [], remove=call["remove"])
    skills_plan = None if call["no_skills"] else skills.Plan(harness, site, remove=call["remove"])
    hooks = plan.carry_out(dry_run=call["dry_run"])
    copies = skills_plan.carry_out(dry_run=call["dry_run"]) if skills_plan else []
    if call["dry_run"]:
        call.suggest(call.again(dry_run=False))
    elif needs_attach:
        call.suggest("cyberlegion attach")
    return {"harness": harness.name, "count": len(hooks), "hooks": hooks, "skills": copies}


COMMAND = Command(
    "Add our hooks and skills to a harness that you start yourself, so that mail wakes it",
    run,
    args=[
        Arg("--harness NAME", ", ".join(_WITH_HOOKS) + " (default: detected)", choices=_WITH_HOOKS),
        Arg("--dir DIR", "The project (default: this repository)", "path"),
        Arg("--user", "Use your own settings, for every project"),
        Arg("--allow-mail", "Also let it run `cyberlegion --confined mail` and `who` unprompted"),
        Arg("--no-skills", "Leave the skills alone, as when the plugin gives them"),
        Arg("--dry-run", "Only say what would change"),
        Arg("--remove", "Take out everything that init added"),
    ],
    exclusive=["--dir --user"],
    shape=Shape(hooks=Table("event status file"), skills=Table("skill status file")),
    effect="write",
    examples=["cyberlegion init --harness claude --allow-mail", "cyberlegion init --user --remove"],
)

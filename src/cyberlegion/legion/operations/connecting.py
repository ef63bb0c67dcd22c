"""Wiring a harness up, attaching the main pane, and diagnosing both."""

from __future__ import annotations

import os

from cyberlegion.contract import extras
from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.shape import Payload
from cyberlegion.legion import harnesses, settings
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.harnesses.allowance import LEAD, MAIL
from cyberlegion.legion.harnesses.wiring import Site
from cyberlegion.legion.hub import bells, holders
from cyberlegion.legion.link import state as link_state
from cyberlegion.legion.notifier import trial
from cyberlegion.legion.units import queries
from cyberlegion.legion.wake import attachment, prospects
from cyberlegion.legion.wiring import skills, wiring_up
from cyberlegion.mux import diagnosis, readiness

HARNESSES_WITH_HOOKS = harnesses.AGENTS
SETTING_FIELDS = settings.FIELDS
HUB_FIELDS = "hubProblem selfId hooksHeard wakeable watcher mainPane link"


def init(
    actor: Actor,
    harness_name: str | None,
    *,
    folder: str | None,
    user: bool,
    name_hub: bool,
    allow_mail: bool,
    allow_lead: bool,
    with_skills: bool,
    remove: bool,
    dry_run: bool,
) -> Payload:
    """With `name_hub` the hooks name the caller's hub, and don't use whichever is the default."""
    project = None if user else actor.path(folder or wiring_up.project_of(actor))
    if project and not os.path.isdir(project):
        raise CodedError("path-not-found", f"--dir: there is no folder {project}")
    harness = harnesses.load(harness_name) if harness_name else wiring_up.detect(actor, project)
    site = Site(project, actor.env, actor.hub.root if name_hub else None)
    # A lead that could not read its replies would be stopped at once.
    granted = [MAIL, LEAD] if allow_lead else [MAIL] if allow_mail else []
    plan = wiring_up.Plan(harness, site, grant=granted, remove=remove)
    skills_plan = skills.Plan(harness, site, remove=remove) if with_skills else None
    hooks = plan.carry_out(dry_run=dry_run)
    copies = skills_plan.carry_out(dry_run=dry_run) if skills_plan else []
    return {"harness": harness.name, "count": len(hooks), "hooks": hooks, "skills": copies}


def attach(actor: Actor) -> None:
    attachment.attach(actor)


def detach(actor: Actor) -> None:
    attachment.detach(actor.hub)


def main_pane(actor: Actor) -> Payload:
    """The attached pane; with a `problem` if it is gone."""
    pane = attachment.attached(actor.hub)
    if pane and pane.is_gone:
        return {"mainPane": None, "problem": f"the attached pane {pane.ref.id} is gone"}
    return {"mainPane": pane.ref.id if pane else None}


def is_attached(actor: Actor) -> bool:
    return attachment.attached(actor.hub) is not None


def can_attach(actor: Actor) -> bool:
    return actor.caller.pane_key is not None


def has_standing_unit(actor: Actor) -> bool:
    return bool(queries.standing(actor.hub))


def diagnose(actor: Actor, *, name_hub: bool) -> Payload:
    """A hub that can't be used is a finding, not a failure. `name_hub` is as for `init`."""
    caller = actor.caller
    found = diagnosis.diagnose(caller.here) | dict.fromkeys(HUB_FIELDS.split())
    found |= {"harness": caller.agent.harness if caller.agent else None, "hubRoot": actor.hub.root}
    found["wiring"], outdated = wiring_up.survey(actor, actor.hub.root if name_hub else None)
    found["outdated"] = outdated or None
    found["repoProblem"] = readiness.problem(actor.cwd)
    found["settings"] = settings.diagnose(actor.cwd)
    try:
        holders.require_not_suspended(actor.hub.path)
        actor.hub.check_writable()
        found |= _from_hub(actor)
    except CodedError as error:
        found["hubProblem"] = error.message
    return found


def not_installed(actor: Actor) -> list[Payload]:
    """The harnesses and optional packages that are not there, each with the command that installs it."""
    there = wiring_up.installed(actor)
    absent = [harness for harness in map(harnesses.load, harnesses.AGENTS) if harness not in there]
    commands = {harness.name: harness.install for harness in absent} | extras.missing()
    return [{"name": name, "install": command} for name, command in commands.items()]


def try_notify(actor: Actor) -> Payload:
    return trial.run(actor)


def _from_hub(actor: Actor) -> Payload:
    pane, me = attachment.attached(actor.hub), actor.find_me()
    found: Payload = {"selfId": me.id if me else None, "link": link_state.describe(actor.hub)}
    if pane:
        found["mainPane"] = "gone" if pane.is_gone else pane.ref.id
    if me and me.is_agent:
        found["hooksHeard"] = bool(me.hooked)
        found["wakeable"] = prospects.is_wakeable(me)
        found["watcher"] = bool(bells.listeners(actor.hub, me.id, bells.WATCHER))
    return found

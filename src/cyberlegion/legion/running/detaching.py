"""Running a plan in a pane of its own, for a caller that does not stay.

The caller leaves an `Errand` in a private folder, which may hold keys and so goes once it is read. It then
waits there for one answer: that the runner is running, or the error that kept it from that. The runner
keeps the caller's confinement, and in any case starts only what the plan's import granted.
"""

from __future__ import annotations

import json
import os
import shutil
import sys
import time
from contextlib import suppress
from dataclasses import asdict, dataclass

from cyberlegion.contract.errors import CodedError, command_line
from cyberlegion.contract.shape import Payload
from cyberlegion.contract.text import reason
from cyberlegion.legion import harnesses
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.harnesses import variables
from cyberlegion.legion.harnesses.launching import Order
from cyberlegion.legion.hub import bells
from cyberlegion.legion.hub.ids import mint
from cyberlegion.legion.hub.location import ROOT_VARIABLE
from cyberlegion.legion.lifecycle import launch_files, placing
from cyberlegion.legion.tasks import queries as task_queries
from cyberlegion.legion.tasks import states
from cyberlegion.legion.tasks.record import FINISHED, Plan, State
from cyberlegion.legion.units.record import Unit
from cyberlegion.mux.backends import backend_here
from cyberlegion.mux.panes import Pane

_ENTRY = "cyberlegion.frontends.runner"
_ERRAND, _ANSWER = "errand.json", "answer.json"
_ROLE = "detacher"
_CHECK_PANE_EVERY = 1.0
_READ_WITHIN = 60.0


@dataclass(frozen=True)
class Errand:
    plan: str
    # The unit to report to, and on which thread.
    caller: str
    thread: str
    confined: bool
    limits: Payload
    env: dict[str, str]


# The caller's side.


def start(actor: Actor, plan: Plan, caller: Unit, limits: Payload) -> Payload:
    """The runner's `warnings` and `pane`, its report's `thread`, and how to `attach` if it is hosted."""
    hub, name = actor.hub, f"run{mint()}"
    place = placing.Place(actor)
    env = place.variables() | _passed_on(actor, plan)
    errand = Errand(plan.id, caller.id, mint(), actor.confined, limits, env)
    folder = hub.folder("units", name)
    try:
        with bells.Listener(hub, states.BELL, _ROLE) as bell:
            try:
                _write(os.path.join(folder, _ERRAND), asdict(errand))
            except OSError as error:
                raise hub.unwritable(reason(error)) from None
            argv = [sys.executable, "-P", "-m", _ENTRY, folder]
            pane = place.open(plan.repo, plan.repo, f"run {plan.name}", argv)
            answer = _await_answer(bell, folder, place, pane)
    except KeyboardInterrupt:
        stop = command_line("cyberlegion task stop --plan", plan.name)
        raise CodedError("interrupted", "stopped by Ctrl-C; the runner may have started", [stop]) from None
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    if fault := answer.get("error"):
        raise CodedError(fault["code"], fault["message"], fault["help"], details=fault.get("details"))
    attach = place.attach_command(pane)
    return {"pane": pane.ref.id, "attach": attach, "thread": errand.thread, "warnings": answer["warnings"]}


def _passed_on(actor: Actor, plan: Plan) -> dict[str, str]:
    """What a spawn of each of its tasks would take from the caller."""
    env = {"PATH": actor.env.get("PATH", os.defpath), ROOT_VARIABLE: actor.hub.root}
    tasks = task_queries.of_plan(actor.hub, plan.id, set(State) - FINISHED)
    recipes = [task.spec.recipe or {"harness": harnesses.SCRIPT} for task in tasks]
    for name, *args in {(recipe["harness"], *recipe.get("args", ())) for recipe in recipes}:
        order = Order(
            hub=actor.hub.root,
            cwd=plan.repo,
            folder=plan.repo,
            handle=plan.name,
            prompt=None,
            resume=None,
            model=None,
            effort=None,
            instructions=None,
            args=args,
            env=actor.env,
        )
        env |= variables.inherited(harnesses.load(name), order)
    return env


def _await_answer(bell: bells.Listener, folder: str, place: placing.Place, pane: Pane) -> Payload:
    """Once the errand is read there is no limit of ours: each step of a start-up has its own."""
    deadline, is_there = time.monotonic() + _READ_WITHIN, True
    while True:
        with suppress(FileNotFoundError), open(os.path.join(folder, _ANSWER), encoding="utf-8") as file:
            answer: Payload = json.load(file)
            return answer
        if not is_there:
            with suppress(CodedError):
                place.backend.close(pane.ref)
            raise CodedError("spawn-failed", "the runner did not start in its pane; run it without --detach")
        if not bell.wait(_CHECK_PANE_EVERY):
            is_late = time.monotonic() > deadline and os.path.exists(os.path.join(folder, _ERRAND))
            is_there = place.is_open(pane) and not is_late


# The runner's side.


def take(folder: str) -> tuple[Actor, Errand]:
    """Also makes this process's variables the caller's, as far as they were passed on."""
    path = os.path.join(folder, _ERRAND)
    with open(path, encoding="utf-8") as file:
        errand = Errand(**json.load(file))
    os.unlink(path)
    for name in launch_files.stale_variables(errand.env):
        os.environ.pop(name, None)
    os.environ.update(errand.env)
    return Actor(os.environ, os.getcwd(), confined=errand.confined), errand


def answer(actor: Actor, folder: str, payload: Payload) -> bool:
    """False if the caller has stopped waiting, or has had its answer."""
    path = os.path.join(folder, _ANSWER)
    try:
        if os.path.exists(path):
            return False
        _write(path, payload)
    except OSError:
        return False
    bells.ring(actor.hub, states.BELL, _ROLE)
    return True


def leave(actor: Actor) -> None:
    """Close the runner's pane, which a multiplexer may be set to keep."""
    here = actor.caller.here
    with suppress(CodedError):
        backend = backend_here(here)
        for pane in backend.panes():
            if pane.key == here.key and pane.pid == os.getpid():
                backend.close(pane.ref)


def _write(path: str, content: Payload) -> None:
    draft = f"{path}.draft"
    with open(draft, "w", encoding="utf-8", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        json.dump(content, file)
    os.replace(draft, path)

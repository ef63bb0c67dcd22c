"""`mux doctor`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.commands.legion import context
from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.shape import Payload, Table, record
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.hub import bells
from cyberlegion.legion.link import state as link_state
from cyberlegion.legion.setup import wiring_up
from cyberlegion.legion.wake import attachment
from cyberlegion.mux import diagnosis

_HUB_FIELDS = "hubProblem selfId hooksHeard watcher mainPane link"


def run(call: Call) -> Payload:
    actor = context.actor(call)
    caller = actor.caller
    found = diagnosis.diagnose(caller.here) | dict.fromkeys(_HUB_FIELDS.split())
    found |= {"harness": caller.agent.harness if caller.agent else None, "hubRoot": actor.hub.root}
    wiring = found["wiring"] = wiring_up.survey(actor, call["space"] and actor.hub.root)
    try:
        actor.hub.check_writable()
        found |= _from_hub(call, actor)
    except CodedError as error:
        found["hubProblem"] = error.message
    for row in wiring:
        # Hooks that are heard need no `init`: a plugin or a spawn may have brought them.
        _advise(call, row, needs_hooks=row["harness"] == found["harness"] and not found["hooksHeard"])
    return found


def _advise(call: Call, row: Payload, *, needs_hooks: bool) -> None:
    states = {row["project"], row["user"]}
    if row["project"] == "stale" or (needs_hooks and states.isdisjoint({"wired", "stale"})):
        call.suggest("cyberlegion init --harness", row["harness"])
    if row["user"] == "stale":
        call.suggest("cyberlegion init --harness", row["harness"], "--user")


def _from_hub(call: Call, actor: Actor) -> Payload:
    pane, me = attachment.attached(actor.hub), actor.find_me()
    found: Payload = {"mainPane": pane and ("gone" if pane.is_gone else pane.ref.id), "selfId": me and me.id}
    found["link"] = link_state.describe(actor.hub)
    if pane and pane.is_gone:
        call.suggest("cyberlegion attach")
    if me and me.harness not in (None, "command"):
        found |= {
            "hooksHeard": bool(me.hooked),
            "watcher": bool(bells.listeners(actor.hub, me.id, "watcher")),
        }
    return found


COMMAND = Command(
    "Show what was detected, what is wired up, and how to fix what is not",
    run,
    shape=record(
        f"{diagnosis.FIELDS} harness hubRoot {_HUB_FIELDS} wiring", wiring=Table("harness project user")
    ),
    effect="read",
    examples=["cyberlegion mux doctor"],
)

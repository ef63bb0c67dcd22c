"""`mux doctor`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.legion import actor_of
from cyberlegion.contract.shape import Payload, Table, record
from cyberlegion.legion.operations import connecting
from cyberlegion.mux import diagnosis


def run(call: Call) -> Payload:
    found = connecting.diagnose(actor_of(call), name_hub=bool(call["space"]))
    if call["notify"]:
        found["notify"] = connecting.try_notify(actor_of(call))
    if call["missing"]:
        found["missing"] = connecting.not_installed(actor_of(call))
    if found["mainPane"] == "gone":
        call.suggest("cyberlegion attach")
    for row in found["wiring"]:
        # Hooks that are heard need no `init`: a plugin or a spawn may have brought them.
        _advise(call, row, needs_hooks=row["harness"] == found["harness"] and not found["hooksHeard"])
    return found


def _advise(call: Call, row: Payload, *, needs_hooks: bool) -> None:
    states = {row["project"], row["user"]}
    if row["project"] == "stale" or (needs_hooks and states.isdisjoint({"wired", "stale"})):
        call.suggest("cyberlegion init --harness", row["harness"])
    if row["user"] == "stale":
        call.suggest("cyberlegion init --harness", row["harness"], "--user")


COMMAND = Command(
    "Show what was detected, what is wired up, the settings, and how to fix what is not",
    run,
    args=[
        Arg("--notify", "Also run the notify setting on a trial message"),
        Arg("--missing", "Also list the harnesses and extras that are not installed, and how to get them"),
    ],
    shape=record(
        f"{diagnosis.FIELDS} repoProblem harness hubRoot {connecting.HUB_FIELDS} "
        "wiring outdated settings notify missing",
        wiring=Table("harness project user"),
        outdated=Table("harness event status file"),
        missing=Table("name install"),
        settings=Table(connecting.SETTING_FIELDS),
    ),
    effect="read",
    confined=True,
    unless="--notify",
    examples=["cyberlegion mux doctor"],
)

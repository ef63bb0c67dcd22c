"""`mail hook`. Its output is the harness's own format, so it alone bypasses the renderer.

Whatever goes wrong, it prints nothing and succeeds: the mail stays unread, and the turn goes on.
The gate is the exception, since it denies what it can't judge.
"""

from __future__ import annotations

import os
import sys

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.contract.shape import record
from cyberlegion.legion import harnesses
from cyberlegion.legion.hooks import handling, payloads
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.location import hub_root
from cyberlegion.legion.units.caller import Caller

_PATIENCE = 2.0
_GATE_PATIENCE = 10.0
_START_A_TURN = 2


def run(call: Call) -> None:
    if call["harness"] and (call["event"] or "").startswith(harnesses.GATE):
        _guard(call)
        return
    try:
        _serve(call)
    except (Exception, KeyboardInterrupt) as cause:
        if os.environ.get("CYBERLEGION_DEBUG"):
            sys.excepthook(type(cause), cause, cause.__traceback__)


def _guard(call: Call) -> None:
    from cyberlegion.legion.hooks import gate

    hub = Hub(hub_root(call["space"], os.environ, call.cwd), patience=_GATE_PATIENCE, creates=False)
    call.finally_(hub.close)
    harness = harnesses.load(call["harness"])
    if output := gate.answer(hub, harness, call["event"].removeprefix(harnesses.GATE), os.environ):
        _print(output)


def _serve(call: Call) -> None:
    payload = {} if os.isatty(0) else payloads.read(0)
    hub = Hub(hub_root(call["space"], os.environ, call.cwd), patience=_PATIENCE)
    call.finally_(hub.close)
    agent = None if call["harness"] else Caller(os.environ).agent
    harness = harnesses.load(call["harness"] or (agent.harness if agent else "claude"))
    if consent := harness.consent(call["event"], payload):
        _print(consent)
    handling.close_requests(hub, harness, call["event"], payload)
    if (event := harness.hear(call["event"], payload)) is None:
        return
    event.continued = payload.get("stop_hook_active") is True
    caller = Caller(os.environ, (harness, event.session))
    # Some harnesses run the hooks in another's settings too, and would wait for its waiting hook.
    if caller.lineage and harnesses.running_as(caller.lineage[0]) not in (None, harness):
        return
    if event.moment == "wait":
        from cyberlegion.legion.hooks import waiting_hook

        if sentence := waiting_hook.wait(hub, caller):
            print(sentence, file=sys.stderr)
            call.exit_status = _START_A_TURN
    elif unit := handling.session_unit(hub, caller, event, call.cwd):
        handling.handle(hub, unit, event, lambda text: _print(harness.tell(event, text)))


def _print(output: str) -> None:
    sys.stdout.buffer.write(output.encode("utf-8", "replace") + b"\n")
    sys.stdout.buffer.flush()


COMMAND = Command(
    "Run by a harness: shows new mail and tracks status. `init` installs it",
    run,
    args=[
        Arg("--event NAME", "The harness's name for the event (default: the payload's)"),
        Arg("--harness NAME", "Whose payload is on stdin (default: detected)", choices=harnesses.NAMES),
    ],
    shape=record("hookSpecificOutput"),
    effect="write",
    examples=["cyberlegion mail hook --harness claude --event PostToolUse"],
)

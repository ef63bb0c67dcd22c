"""Landings as payloads, and as the error of a submitter whose work has not landed."""

from __future__ import annotations

from collections.abc import Sequence

from cyberlegion.contract.errors import CodedError, command_line, quoted
from cyberlegion.contract.shape import Payload
from cyberlegion.contract.times import instant
from cyberlegion.legion.landing import outcomes, waiting
from cyberlegion.legion.landing.record import Cause, Landing, State

FIELDS = "id source commit onto state why cause landedAs flaky repo author submitter submittedAt stateAt"
IN_FULL = f"{FIELDS} check setup squash protect paths log"
# The worst comes first.
_CODES = {
    State.CONFLICT: "land-conflict",
    State.FAILED: "check-failed",
    State.HELD: "land-held",
    State.CANCELLED: "land-held",
}
_PATHS_IN_AN_ERROR, _LOG_IN_AN_ERROR = 50, 1500


def describe(landing: Landing, *, in_full: bool = False) -> Payload:
    row: Payload = {
        "id": landing.id,
        "source": landing.source,
        "commit": landing.commit,
        "onto": landing.onto,
        "state": landing.state.value,
        "why": landing.why,
        "cause": landing.cause and landing.cause.value,
        "landedAs": landing.landed_as if landing.state is State.LANDED else None,
        "flaky": landing.flaky,
        "repo": landing.repo,
        "author": landing.author,
        "submitter": landing.submitter,
        "submittedAt": instant(landing.submitted_at),
        "stateAt": instant(landing.state_at),
    }
    if in_full:
        row |= {"check": landing.checks.check, "setup": landing.checks.setup, "squash": landing.squash}
        row |= {"protect": landing.protect, "paths": landing.paths, "log": landing.log}
    return row


def out_of_reach(landings: Sequence[Landing]) -> CodedError:
    cause = "no lander can start inside your sandbox, and no unit has a watcher outside it"
    message = f"{cause}; {_names(landings)} still in the queue, until a `land` command runs outside"
    details = {"landings": [_outcome(each) for each in landings]}
    return CodedError("sandbox-denied", message, ["cyberlegion land list"], details=details)


def unlanded(landings: Sequence[Landing], stop: tuple[str, str] | None) -> CodedError:
    """`stop` is the code and the words for a wait that was cut short."""
    going = [landing for landing in landings if waiting.is_under_way(landing)]
    if stop and going:
        worst, code = going[0], stop[0]
        message = f"{stop[1]}; {_names(going)} still in the queue, and will land if the check passes"
        help = [command_line("cyberlegion land cancel", worst.id)]
    else:
        worst = next(each for state in _CODES for each in landings if each.state is state)
        code, todo = _CODES[worst.state], outcomes.advice(worst)
        message = f"{quoted(worst.source)} did not land: {worst.why}"
        # An overlap's own words say what to do.
        if todo and worst.cause is not Cause.OVERLAP:
            message += f"; {todo}"
        help = []
        if worst.cause in (Cause.CONFLICT, Cause.PROTECTED, Cause.RED) and worst.author:
            help = [command_line("cyberlegion unit diff", worst.author)]
    if len(landings) > 1:
        message += f" ({sum(each.state is State.LANDED for each in landings)} of {len(landings)} landed)"
    help.insert(0, command_line("cyberlegion land show", worst.id))
    return CodedError(code, message, help, details={"landings": [_outcome(each) for each in landings]})


def _names(landings: Sequence[Landing]) -> str:
    return f"{quoted(landings[0].source)} is" if len(landings) == 1 else f"{len(landings)} are"


def _outcome(landing: Landing) -> Payload:
    """An error is never cut to suit its format, so this is short in any."""
    row = describe(landing)
    row = {name: row[name] for name in ("id", "source", "commit", "onto", "state", "why")}
    if landing.state is State.LANDED:
        return row | {"landedAs": landing.landed_as}
    if landing.paths:
        row["paths"] = landing.paths[:_PATHS_IN_AN_ERROR]
    if landing.log and not waiting.is_under_way(landing):
        row["log"] = outcomes.log_end(landing.log, _LOG_IN_AN_ERROR)
    return row

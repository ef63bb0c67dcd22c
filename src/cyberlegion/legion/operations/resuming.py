"""Bringing exited units back."""

from __future__ import annotations

from collections.abc import Sequence

from cyberlegion.contract.errors import CodedError, command_line
from cyberlegion.contract.shape import Payload
from cyberlegion.contract.text import check_choice
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.lifecycle import confinement, following, placing, resuming, unfinished
from cyberlegion.legion.operations import starting, team
from cyberlegion.legion.settings import Settings
from cyberlegion.legion.units import liveness, queries
from cyberlegion.legion.units.record import Status, Unit
from cyberlegion.mux.panes import PLACEMENTS


def resume(
    actor: Actor, refs: Sequence[str], *, everyone: bool = False, at: str | None = None
) -> list[Payload]:
    """One row for each unit, parents first. With `everyone`, the units are those of `unfinished`.

    A row's `attach` is the command that shows the unit to a caller outside any multiplexer. One unit's
    failure stops no other; the error then has `resumed` and `failed` in its details.
    """
    at = check_choice(at, "at", PLACEMENTS)
    if everyone and refs:
        raise CodedError("usage-error", "name the units to resume, or give --all, but not both")
    if not (everyone or refs):
        raise CodedError(
            "missing-argument", "name the units to resume, or give --all", ["cyberlegion unit who --all"]
        )
    hub = actor.hub
    units = unfinished.among(hub, confinement.within_reach(actor)) if everyone else _named(actor, refs)
    if len(refs) == 1:
        return [_resume(actor, units[0], at)]
    rows: list[Payload] = []
    failures: list[tuple[Unit, CodedError]] = []
    for unit in sorted(units, key=lambda unit: len(queries.lineage(hub, unit.id))):
        try:
            rows.append(_resume(actor, unit, at))
        except CodedError as error:
            # Its parent, just resumed, may have been quicker.
            if not (everyone and error.code == "unit-running" and liveness.status(unit).is_running):
                failures.append((unit, error))
        except KeyboardInterrupt:
            failures.insert(0, (unit, CodedError("interrupted", "stopped by Ctrl-C")))
            break
    if failures:
        raise _partly(rows, failures)
    return rows


def absent_spawners(actor: Actor, rows: Sequence[Payload]) -> list[str]:
    """The exited agents to which these units reply, and which the caller could resume."""
    askers = {row["reportTo"] for row in rows}
    found = [unit for unit in confinement.within_reach(actor) if unit.id in askers and unit.is_agent]
    return [unit.id for unit in found if liveness.status(unit) is Status.EXITED]


def _named(actor: Actor, refs: Sequence[str]) -> list[Unit]:
    found = [confinement.require_descendant(actor, actor.unit(ref), "resume") for ref in refs]
    units = list({unit.id: unit for unit in found}.values())
    for unit in units:
        _check(actor, unit)
    return units


def _check(actor: Actor, unit: Unit) -> Settings:
    following.follow_repository(actor.hub, unit, actor.cwd)
    settings = Settings(starting.settings_folder(actor, unit.repo or unit.cwd))
    if confinement.binds(actor):
        confinement.Ceiling(actor, settings).check_resume(unit)
    resuming.check(actor.hub, unit)
    return settings


def _resume(actor: Actor, unit: Unit, at: str | None) -> Payload:
    # Those before it took a while, in which another caller may have resumed or closed it.
    queries.refresh(actor.hub, unit)
    caps = starting.caps(actor, _check(actor, unit))
    why = unfinished.why(actor.hub, unit)
    unit, attach = resuming.resume(actor, unit, at, caps)
    warnings = placing.warnings(at, attach)
    return {
        **team.describe(actor, unit),
        "why": why,
        "attach": attach,
        **({"warnings": warnings} if warnings else {}),
    }


def _partly(rows: Sequence[Payload], failures: Sequence[tuple[Unit, CodedError]]) -> CodedError:
    unit, error = failures[0]
    error.details |= {
        "resumed": [{key: row[key] for key in ("id", "handle", "pane", "why", "attach")} for row in rows],
        "failed": [
            {"id": each.id, "handle": each.handle, "code": cause.code, "message": cause.message}
            for each, cause in failures
        ],
    }
    error.message = f"{len(rows)} resumed and {len(failures)} failed; {unit.handle}: {error.message}"
    error.help = error.help or [command_line("cyberlegion unit resume", unit.id)]
    return error

"""`admin check`: what is wrong with a hub, and what was merely left behind, each with its fix."""

from __future__ import annotations

import os
from collections.abc import Iterator

from cyberlegion.contract.errors import command_line
from cyberlegion.contract.shape import Payload
from cyberlegion.contract.times import instant, now
from cyberlegion.legion.admin import landings, plans
from cyberlegion.legion.approvals import queries as approval_queries
from cyberlegion.legion.hub import bells, holders, turns
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.lifecycle import closing, stale_files
from cyberlegion.legion.link import state as link_state
from cyberlegion.legion.link.arrivals import SET_ASIDE
from cyberlegion.legion.mail import bulk, stalls
from cyberlegion.legion.notifier import queue
from cyberlegion.legion.units import copies, liveness, outstanding, queries, roster
from cyberlegion.legion.units.record import Unit
from cyberlegion.legion.wake import attachment, notifier_start

FIELDS = "kind what fix"
TROUBLE_FIELDS = "id handle cause retryAt message"
_NOTIFIER_STARTS_WITHIN_MS = 10_000
_PRUNE = "cyberlegion unit prune"


def require_intact(hub: Hub) -> None:
    if hub.value("PRAGMA integrity_check(1)") not in (None, "ok") or _has_half_a_message(hub):
        raise hub.corrupt()
    turns.clear_log(hub)


def problems(hub: Hub) -> list[Payload]:
    """Raises `hub-corrupt` if the database itself is damaged, since nothing else can then be believed."""
    require_intact(hub)
    found = [row for unit in queries.not_closed(hub) for row in _of_unit(hub, unit)]
    found += [_finding("stale-file", path, _PRUNE) for path in stale_files.find(hub)]
    for unit_id in bulk.unfinished_handovers(hub):
        found.append(_finding("unfinished-adoption", f"some mail of {unit_id} has yet to move", _PRUNE))
    found += _of_notifier(hub)
    found += [_finding(*each) for each in landings.problems(hub)]
    found += [_finding(*each) for each in plans.problems(hub)]
    if (holder := holders.find(hub.path)) and holder.is_suspended:
        found.append(_finding("suspended-writer", f"{holder} holds the hub", f"kill -CONT {holder.pid}"))
    link = link_state.describe(hub)
    if link and link["backlog"] and link["state"] != "connected":
        start = command_line("cyberlegion admin link --url URL --name", link["name"])
        found.append(
            _finding(
                "link-down", f"{link['backlog']} messages wait for a link that is {link['state']}", start
            )
        )
    if os.path.exists(hub.path) and os.stat(hub.path).st_mode & 0o066 and os.stat(hub.root).st_mode & 0o011:
        found.append(
            _finding("permissions", f"others can read {hub.path}", command_line("chmod 600", hub.path))
        )
    return found


def leftovers(hub: Hub) -> list[Payload]:
    """What does no harm, and may hold work, so is for a person to decide on."""
    found = []
    for unit in queries.with_worktrees(hub):
        path = unit.worktree_path or ""
        if liveness.has_ended(unit) and not unit.pending and os.path.isdir(path):
            if copies.original_of(hub, unit) or closing.is_displaced(unit):
                continue
            by_path = command_line("cyber-mux worktree remove", path)
            fix = by_path if unit.is_closed else command_line("cyberlegion unit close", unit.id)
            found.append(_finding("worktree", path, fix))
    found += [_finding(*each) for each in landings.leftovers(hub)]
    if (link := link_state.describe(hub)) and link["setAside"]:
        folder = os.path.join(hub.root, SET_ASIDE)
        found.append(_finding("set-aside", folder, command_line("rm -r", folder)))
    pane = attachment.attached(hub)
    if pane and pane.is_gone:
        found.append(_finding("attached-pane", f"{pane.ref.id} is gone", "cyberlegion attach --clear"))
    return found


def troubles(hub: Hub) -> list[Payload]:
    """Every unit in trouble. One that nothing will try again is among the `problems` too."""
    units = [unit for unit in queries.not_closed(hub) if unit.trouble and not copies.original_of(hub, unit)]
    found = [(unit, roster.trouble(unit)) for unit in units]
    return [{"id": unit.id, "handle": unit.handle, **trouble} for unit, trouble in found if trouble]


def _has_half_a_message(hub: Hub) -> bool:
    sql = """SELECT 1 FROM messages LEFT JOIN texts USING (seq)
             WHERE texts.seq ISNULL OR long_body NOTNULL AND long_body NOT IN (SELECT id FROM long_bodies)"""
    return bool(hub.value(f"{sql} LIMIT 1"))


def _of_unit(hub: Hub, unit: Unit) -> Iterator[Payload]:
    if copies.original_of(hub, unit):
        return
    status = liveness.status(unit)
    watched = bool(bells.listeners(hub, unit.id, bells.WATCHER))
    for approval in approval_queries.open_ones(hub, unit.id) if unit.asking and not watched else []:
        if not approval_queries.is_awaited(hub, approval):
            yield _finding("orphaned-request", f"nobody waits for the answer to {approval.id}", _PRUNE)
    if outstanding.is_stuck(unit) and not status.has_ended:
        cause = (unit.trouble_facts or {})["cause"] or "unknown"
        yield _finding("stalled-unit", stalls.in_words(unit, cause), stalls.remedies(unit, cause)[0])
    if unit.pending:
        if liveness.is_gone(unit.pending_by):
            yield _finding(
                "stale-lock", f"the {unit.pending.split()[0]} of {unit.id} was interrupted", _PRUNE
            )
    elif status != unit.status and not watched:
        yield _finding("unseen-exit", f"{unit.id} has exited, and nobody was told", _PRUNE)
    elif unit.hooked and not watched and liveness.probe(unit.process)[1]:
        yield _finding(
            "no-watcher", f"{unit.id} has no watcher", command_line("cyberlegion unit nudge", unit.id)
        )


def _of_notifier(hub: Hub) -> Iterator[Payload]:
    if any(copies.is_elsewhere(hub, unit) for unit in queries.not_closed(hub)[:1]):
        return
    if failing := queue.failing(hub):
        last = failing[-1]
        then = f"the next try is at {instant(last.retry_at)}" if last.retry_at else "it was given up"
        what = f"notify failed for {len(failing)} unread, last for {last.message} ({then}): {last.error}"
        yield _finding("notify-failed", what, "cyberlegion mux doctor --notify")
    if queue.has_waited_since(hub, now() - _NOTIFIER_STARTS_WITHIN_MS) and not notifier_start.is_running(hub):
        yield _finding("no-notifier", "mail waits for notify or for escalation, and no notifier runs", _PRUNE)


def _finding(kind: str, what: str, fix: str) -> Payload:
    return {"kind": kind, "what": what, "fix": fix}
